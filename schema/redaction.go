package schema

// Redaction says what to keep from a model, beyond the agent's own secrets.
type Redaction struct{}

package schema

// Redaction says what to keep from a model, beyond the agent's own secrets.
type Redaction struct {
	Profiles Set               `json:"profiles,omitempty"`
	Patterns map[string]string `json:"patterns,omitempty"` // regular expressions, by category
	Keywords map[string]string `json:"keywords,omitempty"` // words, by category
	Restore  Set               `json:"restore,omitempty"`  // tools or patterns that get originals back
}

// The profiles of redaction.
const (
	ProfileCredentials = "credentials"
	ProfileEmail       = "email"
	ProfileIP          = "ip"
	ProfileCard        = "card"
)

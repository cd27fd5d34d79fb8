package schema

// An Automation starts work when an event matches.
type Automation struct{}

// A Responsibility is a standing objective of an agent.
type Responsibility struct{}

// Work bounds the queue of work.
type Work struct{}

package schema

// A Subscription asks a server for one kind of event.
type Subscription struct{}

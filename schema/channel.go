package schema

// A Channel is a place that messages can be sent to.
type Channel struct {
	Webhook Value `json:"webhook,omitzero"`
}

// Values lists the fields that may refer to a secret.
func (c Channel) Values() []Value { return []Value{c.Webhook} }

// A Skill is a Markdown file that agents can read.
type Skill struct{}

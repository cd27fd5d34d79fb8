package schema

// A Channel is a place that messages can be sent to.
type Channel struct {
	Webhook       Value         `json:"webhook,omitzero"`
	Format        ChannelFormat `json:"format,omitzero"` // empty means that the webhook's host decides
	AllowNetworks []string      `json:"allow_networks,omitempty"`
	CAFile        string        `json:"ca_file,omitzero"`
}

// A ChannelFormat is the shape of the body that a webhook takes.
type ChannelFormat string

// The formats.
const (
	ChannelPlain   ChannelFormat = "plain"
	ChannelSlack   ChannelFormat = "slack"
	ChannelDiscord ChannelFormat = "discord"
)

// Values lists the fields that may refer to a secret.
func (c Channel) Values() []Value { return []Value{c.Webhook} }

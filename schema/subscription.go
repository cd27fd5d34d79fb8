package schema

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/policy"
)

// The limits of a subscription.
const (
	MaxEventArguments = 4 << 10            // bytes of JSON
	EventRetention    = 7 * 24 * time.Hour // also the longest and the default max_age
)

// A Subscription asks a server for one kind of event.
type Subscription struct {
	Server    string         `json:"server"`
	Event     string         `json:"event"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Delivery  Delivery       `json:"delivery,omitzero"` // empty means DeliveryAuto
	Lane      policy.Lane    `json:"lane,omitzero"`     // empty means policy.Explore
	MaxAge    *Duration      `json:"max_age,omitzero"`  // nil means EventRetention
}

// A Delivery is how events get here.
type Delivery string

// The modes of delivery.
const (
	DeliveryAuto    Delivery = "auto"
	DeliveryWebhook Delivery = "webhook"
	DeliveryPush    Delivery = "push"
	DeliveryPoll    Delivery = "poll"
)

// WebhookObstacle says why a server could not deliver to a webhook, or is empty.
func (c *Config) WebhookObstacle(server Server) string {
	switch {
	case c.Gateway.PublicBaseURL == "":
		return "a webhook needs gateway.public_base_url"
	case !server.IsRemote():
		return "a webhook needs a server with a url"
	case server.Auth == Auth{} && len(server.SecretNames()) == 0:
		return "a webhook needs a server that the agent signs in to, with auth"
	}
	return ""
}

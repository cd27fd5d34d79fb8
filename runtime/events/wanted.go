package events

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"reflect"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

// A wanted subscription is a declared one with its defaults, and all else that driving it depends on.
type wanted struct {
	store.Subscription // without an ID
	digest             string
	modes              []schema.Delivery // in order of preference
	maxAge, pollFloor  time.Duration
	baseURL            string
	server             *bridge.Definition
	undefined          string // why there is no server
}

// declare works out what a config wants. What has not changed keeps its pointer.
func (m *Manager) declare(config *schema.Config, before map[string]*wanted) map[string]*wanted {
	all := map[string]*wanted{}
	for agent, declared := range config.Agents {
		for name, subscription := range declared.Subscriptions {
			key, w := Key(agent, name), want(config, agent, name, subscription)
			var err error
			if w.server, err = m.Opener.Define(agent, subscription.Server); err != nil {
				w.undefined = err.Error()
			}
			if all[key] = w; reflect.DeepEqual(w, before[key]) {
				all[key] = before[key]
			}
		}
	}
	return all
}

// Digests identifies a config's subscriptions, by key. One whose digest changes is replaced.
func Digests(config *schema.Config) map[string]string {
	digests := map[string]string{}
	for agent, declared := range config.Agents {
		for name, subscription := range declared.Subscriptions {
			digests[Key(agent, name)] = want(config, agent, name, subscription).digest
		}
	}
	return digests
}

func want(config *schema.Config, agent, name string, s schema.Subscription) *wanted {
	const defaultPollFloor = 5 * time.Second
	server, _ := config.GrantedServer(agent, s.Server)
	arguments := jsontext.Value("{}")
	if s.Arguments != nil {
		arguments = s.Arguments.Clone()
		_ = arguments.Format(jsontext.ReorderRawObjects(true)) // the compiler made it, so it is valid
	}
	w := &wanted{
		modes:     []schema.Delivery{s.Delivery},
		maxAge:    s.MaxAge.Or(schema.EventRetention),
		pollFloor: cmp.Or(time.Duration(config.Gateway.PollFloor), defaultPollFloor),
		baseURL:   config.Gateway.PublicBaseURL,
	}
	w.Agent, w.Name, w.Server, w.Event, w.Arguments, w.Lane = agent, name, s.Server, s.Event, arguments, cmp.Or(s.Lane, policy.Explore)
	if cmp.Or(s.Delivery, schema.DeliveryAuto) == schema.DeliveryAuto {
		w.modes = []schema.Delivery{schema.DeliveryWebhook, schema.DeliveryPush, schema.DeliveryPoll}
		if config.WebhookObstacle(server) != "" {
			w.modes = w.modes[1:]
		}
	}
	// A cursor means nothing at another URL, but outlasts an upgrade of a local server.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{agent, name, s.Server, server.URL.Text, server.URL.Secret, server.URL.Format, s.Event, string(arguments)}))
	w.digest = fmt.Sprintf("%x", sum[:12])
	return w
}

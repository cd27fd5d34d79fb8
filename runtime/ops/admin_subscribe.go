package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/runtime/events"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

// A SubscribeRequest asks for a subscription to each of some events.
type SubscribeRequest struct {
	Agent     string                    `json:"agent_id"`
	Server    string                    `json:"server"`
	Events    []string                  `json:"event_types"`
	Lane      policy.Lane               `json:"mode"`
	Delivery  schema.Delivery           `json:"delivery"`
	Arguments map[string]jsontext.Value `json:"arguments"` // by event
}

// Subscribe declares subscriptions, in place of those that it declared for the same events. It returns each as AGENT/NAME.
func (a Admin) Subscribe(ctx context.Context, request SubscribeRequest) (keys []string, _ *Change, _ error) {
	for event := range request.Arguments {
		if !slices.Contains(request.Events, event) {
			return nil, nil, fmt.Errorf("arguments has %q, which is not in event_types; it is an object of each event's own arguments", event)
		}
	}
	m, release, err := a.amend(ctx, request.Agent, request.Server)
	if err != nil {
		return nil, nil, err
	}
	defer release()
	m.editAgent(func(agent *schema.Agent) {
		for _, event := range request.Events {
			name := fragment.Free(fragment.Name(m.server+"-"+event, "-"), "-", func(name string) bool {
				if ours, ok := agent.Subscriptions[name]; ok {
					return ours.Event != event
				}
				_, taken := m.Base.Agents[m.agent].Subscriptions[name]
				return taken
			})
			agent.Subscriptions[name] = schema.Subscription{Server: m.server, Event: event, Arguments: request.Arguments[event], Delivery: request.Delivery, Lane: request.Lane}
			keys = append(keys, events.Key(m.agent, name))
		}
	})
	if err := m.check(ctx); err != nil {
		return nil, nil, err
	}
	change, err := m.save(ctx, "subscribe")
	return keys, change, err
}

// Unsubscribe removes a subscription, given as its id or AGENT/NAME.
func (a Admin) Unsubscribe(ctx context.Context, id string) (*Change, error) {
	live, err := a.Store.Subscriptions(ctx, "")
	if err != nil {
		return nil, err
	}
	agent, name, _ := strings.Cut(id, "/")
	for _, sub := range live {
		if sub.ID == id {
			agent, name = sub.Agent, sub.Name
		}
	}
	declared, ok := a.Applied.Config.Agents[agent].Subscriptions[name]
	if !ok {
		return nil, fmt.Errorf("there is no subscription %q; give its id, or AGENT/NAME", id)
	}
	m, release, err := a.amend(ctx, agent, declared.Server)
	if err != nil {
		return nil, err
	}
	defer release()
	m.editAgent(func(agent *schema.Agent) { delete(agent.Subscriptions, name) })
	if err := m.check(ctx); err != nil {
		return nil, err
	}
	if _, left := m.result.Config.Agents[agent].Subscriptions[name]; left {
		return nil, m.notOurs("the subscription", "agents", agent, "subscriptions", name)
	}
	return m.save(ctx, "unsubscribe")
}

package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/runtime/events"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

// DiscoverEvents asks one of an agent's servers which events it offers.
func DiscoverEvents(ctx context.Context, opener *bridge.Opener, agent, server string) (*events.Catalog, error) {
	definition, err := opener.Define(agent, server)
	if err != nil {
		return nil, err
	}
	pipe := opener.Connect(*definition, wire.Nobody{})
	defer pipe.Close()
	catalog, err := events.Discover(ctx, pipe)
	if err != nil {
		return nil, errors.New(redact.ForLogs(definition.Secrets).Replace(err.Error()))
	}
	return catalog, nil
}

// A LiveSubscription is one as operators see it, with no secret, cursor or callback.
type LiveSubscription struct {
	ID             string                `json:"id"`
	Agent          string                `json:"agent_id"`
	Name           string                `json:"name"`
	Server         string                `json:"server"`
	Event          string                `json:"event"`
	Arguments      jsontext.Value        `json:"arguments"`
	Lane           policy.Lane           `json:"lane"`
	Delivery       schema.Delivery       `json:"delivery,omitzero"` // empty until the server has accepted one
	State          reconcile.State       `json:"state"`
	Reason         string                `json:"reason,omitzero"`
	Fix            string                `json:"fix,omitzero"`
	RefreshBefore  time.Time             `json:"refresh_before,omitzero"`
	DeliveryStatus *store.DeliveryStatus `json:"delivery_status,omitzero"`
	Gaps           int                   `json:"gaps"` // times that the server skipped events
	LastGapAt      time.Time             `json:"last_gap_at,omitzero"`
}

// Subscriptions lists the live subscriptions of one agent, or of all for "".
func Subscriptions(ctx context.Context, s *store.Store, agent string) ([]LiveSubscription, error) {
	stored, err := s.Subscriptions(ctx, agent)
	if err != nil {
		return nil, err
	}
	conditions, err := s.Conditions(ctx, events.Kind)
	byKey := make(map[string]reconcile.Condition, len(conditions))
	for _, condition := range conditions {
		byKey[condition.Key] = condition
	}
	live := make([]LiveSubscription, len(stored))
	for i, sub := range stored {
		condition, recorded := byKey[events.Key(sub.Agent, sub.Name)]
		if !recorded {
			condition.State = reconcile.Reconciling
		}
		live[i] = LiveSubscription{
			ID: sub.ID, Agent: sub.Agent, Name: sub.Name, Server: sub.Server, Event: sub.Event, Arguments: sub.Arguments, Lane: sub.Lane, Delivery: sub.Mode,
			State: condition.State, Reason: condition.Reason, Fix: condition.Fix,
			RefreshBefore: sub.Webhook.RefreshBefore, DeliveryStatus: sub.Webhook.Status, Gaps: sub.Gaps, LastGapAt: sub.LastGapAt,
		}
	}
	return live, err
}

// RotateSubscription replaces the signing secret of a webhook subscription, given as its id or AGENT/NAME.
func RotateSubscription(ctx context.Context, s *store.Store, audit home.Auditor, actor, name string) error {
	all, err := s.Subscriptions(ctx, "")
	if err != nil {
		return err
	}
	var keys []string
	found := false
	for _, sub := range all {
		key := events.Key(sub.Agent, sub.Name)
		if keys = append(keys, key); key != name && sub.ID != name {
			continue
		}
		found = true
		if _, err := events.Rotate(ctx, s, sub.ID); err != nil {
			return err
		}
		if err := audit.Record(events.About(&sub, home.AuditRecord{Event: events.AuditRotated, Actor: actor})); err != nil {
			return fmt.Errorf("the secret was rotated, but the audit log cannot be written: %w", err)
		}
	}
	if !found {
		return fmt.Errorf(`there is no live subscription %q%s; "duduclaw events subscriptions" lists them`, name, text.DidYouMean(name, keys))
	}
	return nil
}

// ProbeSubscriptions tells of the subscriptions that no serve is keeping.
func ProbeSubscriptions(h *home.Home) Probe {
	return func(_ context.Context, applied *home.Applied, conditions []reconcile.Condition) ([]reconcile.Condition, error) {
		if Serving(h) {
			return conditions, nil
		}
		conditions = slices.DeleteFunc(conditions, func(c reconcile.Condition) bool { return c.Kind == events.Kind })
		for agent, declared := range applied.Config.Agents {
			for name := range declared.Subscriptions {
				conditions = append(conditions, reconcile.Condition{
					Kind: events.Kind, Key: events.Key(agent, name), State: reconcile.Stalled, Reason: "no serve is running in this home", Fix: "duduclaw serve",
				})
			}
		}
		return conditions, nil
	}
}

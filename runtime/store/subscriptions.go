package store

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"database/sql/driver"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

// TopicSubscriptions changes when the driver of a subscription, or another replica, has something to do.
const TopicSubscriptions Topic = "subscriptions"

// A Subscription is a live one.
type Subscription struct {
	ID          string
	Agent, Name string
	Cursor      []byte // JSON; nil until the server gives one
	Secrets     []byte // those that sign its webhook's deliveries
	// Nudge, if an update sets it, has the driver look at the subscription.
	Nudge bool
	SubscriptionRecord
}

// A SubscriptionRecord is the part of a subscription that no query looks into.
type SubscriptionRecord struct {
	Server    string          `json:"server"`
	Event     string          `json:"event"`
	Arguments jsontext.Value  `json:"arguments"`
	Lane      policy.Lane     `json:"lane"`
	Mode      schema.Delivery `json:"mode,omitzero"` // empty until the server has accepted one
	Gaps      int             `json:"gaps,omitzero"`
	LastGapAt time.Time       `json:"last_gap_at,omitzero"`
	CatchUp   []byte          `json:"catch_up,omitempty"` // the cursor before a gap, until it has been polled
	Webhook   Webhook         `json:"webhook,omitzero"`
}

// A Webhook is the state of delivery to a callback.
type Webhook struct {
	URL           string              `json:"url,omitzero"`
	RemoteID      string              `json:"remote_id,omitzero"`
	Confirmed     bool                `json:"confirmed,omitzero"` // the server has answered events/subscribe
	RefreshNow    bool                `json:"refresh_now,omitzero"`
	RefreshBefore time.Time           `json:"refresh_before,omitzero"`
	ServerKeys    []ed25519.PublicKey `json:"server_keys,omitempty"`
	Termination   *Termination        `json:"termination,omitzero"`
	Controls      []string            `json:"controls,omitempty"` // the webhook-ids of the last control messages
	Status        *DeliveryStatus     `json:"status,omitzero"`
}

// A Termination is the error with which a server ended a subscription.
type Termination struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// A DeliveryStatus is a server's account of its deliveries to a callback.
type DeliveryStatus struct {
	Active         bool      `json:"active"`
	LastDeliveryAt time.Time `json:"lastDeliveryAt,omitzero"`
	LastError      string    `json:"lastError,omitzero"`
	FailedSince    time.Time `json:"failedSince,omitzero"`
	Throttled      bool      `json:"throttled,omitzero"`
}

// recordColumn is a record as JSON, both as an argument and to scan into.
type recordColumn struct{ *SubscriptionRecord }

func (c recordColumn) Value() (driver.Value, error) {
	return json.Marshal(c.SubscriptionRecord, jsontext.AllowInvalidUTF8(true))
}

func (c recordColumn) Scan(value any) error {
	data, _ := value.([]byte)
	return json.Unmarshal(data, c.SubscriptionRecord)
}

const selectSubscription = `SELECT id, agent, name, position, secrets, record FROM subscriptions WHERE id = $1`

func (s *Store) subscriptionFields(sub *Subscription) []any {
	return []any{&sub.ID, &sub.Agent, &sub.Name, &sub.Cursor, s.sealed(&sub.Secrets), recordColumn{&sub.SubscriptionRecord}}
}

// Subscription reads one, or returns ErrNotFound.
func (s *Store) Subscription(ctx context.Context, id string) (Subscription, error) {
	return queryOne(ctx, s, s.subscriptionFields, selectSubscription, id)
}

// Subscriptions lists those of one agent, or of all for "", without their secrets.
func (s *Store) Subscriptions(ctx context.Context, agent string) ([]Subscription, error) {
	return queryAll(ctx, s, s.subscriptionFields, `SELECT id, agent, name, position, NULL, record FROM subscriptions WHERE $1 IN (agent, '') ORDER BY agent, name`, agent)
}

// UpdateSubscription saves what change does to one, unless change fails, and returns the result.
func (s *Store) UpdateSubscription(ctx context.Context, id string, change func(*Subscription) error) (sub Subscription, err error) {
	err = s.Transact(ctx, func(tx *Tx) error {
		if err := tx.Serialize(ctx, "subscriptions"); err != nil {
			return err
		}
		if sub, err = queryOne(ctx, tx, s.subscriptionFields, selectSubscription, id); err != nil {
			return err
		}
		secrets := bytes.Clone(sub.Secrets)
		if err := change(&sub); err != nil {
			return err
		}
		if !bytes.Equal(sub.Secrets, secrets) { // sealing costs more than all the rest
			if _, err := tx.execOften(ctx, `UPDATE subscriptions SET secrets = $1 WHERE id = $2`, s.sealed(&sub.Secrets), id); err != nil {
				return err
			}
		}
		nudges := 0
		if sub.Nudge {
			nudges++
			tx.Notify(TopicSubscriptions)
		}
		_, err := tx.execOften(ctx, `UPDATE subscriptions SET position = $1, record = $2, nudges = nudges + $3 WHERE id = $4`,
			sub.Cursor, recordColumn{&sub.SubscriptionRecord}, nudges, id)
		return err
	})
	return sub, err
}

package events

import (
	"cmp"
	"context"
	"errors"
	"time"

	"duduclaw.dev/duduclaw/runtime/store"
)

const defaultWebhookRate = 120 // a minute

// A callback is what this replica remembers of one subscription's webhook.
type callback struct {
	reading     *reading
	windowStart time.Time
	inWindow    int
	doubtedAt   time.Time // when a refusal last woke the driver
}

// A reading is a subscription as the store had it at one time. It does not change.
type reading struct {
	store.Subscription
	secrets signingSecrets
	at      time.Time
}

// read returns a webhook subscription as it was at some time since notBefore.
func (r *receiver) read(ctx context.Context, id string, notBefore time.Time) (*reading, error) {
	var last *reading
	r.with(id, func(c *callback) { last = c.reading })
	if last != nil && !last.at.Before(notBefore) {
		return last, nil
	}
	if !isID(id) {
		return nil, store.ErrNotFound
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	r.mu.Lock()
	forgotten := r.forgotten
	r.mu.Unlock()
	read := &reading{at: time.Now()}
	var err error
	if read.Subscription, err = r.intake.store.Subscription(ctx, id); err != nil {
		return nil, err
	} else if read.Webhook.URL == "" {
		return nil, store.ErrNotFound
	}
	read.secrets = secretsOf(&read.Subscription)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.callbacks[id] == nil {
		r.callbacks[id] = &callback{}
	}
	if r.forgotten == forgotten { // else it may have changed while we read
		r.callbacks[id].reading = read
	}
	return read, nil
}

func (r *receiver) with(id string, use func(*callback)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.callbacks[id]; c != nil {
		use(c)
	}
}

// forget has the next delivery read the subscription again.
func (r *receiver) forget(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgotten++
	if c := r.callbacks[id]; c != nil && (time.Since(c.windowStart) < time.Minute || time.Since(c.doubtedAt) < time.Minute) {
		c.reading = nil
	} else {
		delete(r.callbacks, id)
	}
}

// withinRate counts a signed delivery.
func (r *receiver) withinRate(id string) bool {
	limit, within := *cmp.Or(r.config.Load().Gateway.WebhookRate, new(defaultWebhookRate)), true
	r.with(id, func(c *callback) {
		if now := time.Now(); now.Sub(c.windowStart) >= time.Minute {
			c.windowStart, c.inWindow = now, 0
		}
		c.inWindow++
		within = limit == 0 || c.inWindow <= limit
	})
	return within
}

// doubt wakes the driver, at most once a minute, for a refused delivery from someone who holds the secret.
// The fault may be ours, and the server gives up on an event after a few tries.
func (r *receiver) doubt(ctx context.Context, id string, refusal error) {
	due := false
	r.with(id, func(c *callback) {
		if due = time.Since(c.doubtedAt) > time.Minute; due {
			c.doubtedAt = time.Now()
		}
	})
	if !due {
		return
	}
	mistimed := errors.Is(refusal, errBadTimestamp)
	// Should this fail, a later delivery asks again.
	sub, err := r.intake.store.UpdateSubscription(ctx, id, func(sub *store.Subscription) error {
		if sub.Nudge = true; mistimed {
			catchUpFromHere(sub)
		} else {
			sub.Webhook.RefreshNow = true // which reads the server's keys again
		}
		return nil
	})
	if err == nil && mistimed {
		r.intake.log.Warn("refused a signed delivery whose timestamp is over 5 minutes off; check this host's clock and the server's", "subscription", Key(sub.Agent, sub.Name))
	}
}

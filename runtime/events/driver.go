package events

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/runtime/clock"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// loginCheckEvery is short so that a login takes effect soon.
const loginCheckEvery = 10 * time.Second

// A driver polls, streams or refreshes one subscription. Only its passes touch it.
type driver struct {
	manager *Manager
	*wanted
	id   string
	link *link

	catalog        *Catalog          // the one that modes was chosen by
	modes          []schema.Delivery // those that the server has not refused yet
	due            time.Time         // of the next poll or refresh, as timers count
	lastPass       clock.Mark        // when it ended
	mayResubscribe bool              // though the server has terminated the webhook
	signedOut      bool              // as of the last pass
	forbiddenIn    string            // the revision in force when the server forbade it
}

// An unfit subscription is one that the server, by its own account, cannot serve.
type unfit struct{ error }

func (d *driver) pass(ctx context.Context) (reconcile.Result, error) {
	revision := d.manager.applied.Load().Revision
	if d.forbiddenIn == revision {
		return reconcile.Result{}, nil
	}
	if clock.Now().JumpSince(d.lastPass).Abs() > clock.Slack {
		d.due = time.Time{} // a grant may have run out meanwhile, or been measured by a wrong clock
	}
	err := d.drive(ctx)
	d.lastPass, d.signedOut = clock.Now(), errors.Is(err, oauth.ErrNeedsLogin)
	if err == nil {
		result := d.ready()
		result.After = clock.TimerFor(d.due)
		return result, nil
	}
	d.due = time.Time{}
	result := d.stalled(err)
	if d.isBy(schema.DeliveryPoll) {
		result.After = d.pollFloor
	}
	_, isUnfit := errors.AsType[unfit](err)
	switch code := refusedWith(err); {
	case d.signedOut:
		result.State, result.Fix, result.After = reconcile.NeedsLogin, oauth.Account{Agent: d.Agent, Server: d.Server}.LoginCommand(), loginCheckEvery
		return result, nil
	case code == codeForbidden:
		d.forbiddenIn, result.Fix = revision, `get the agent access at the server, then restart "duduclaw serve"`
		return result, nil
	case code == codeCallback:
		result.Fix = "check that the server can reach gateway.public_base_url"
	case code == wire.CodeInvalidParams && d.isBy(schema.DeliveryWebhook) && strings.HasPrefix(d.baseURL, "http:"):
		result.Fix = `most servers call back only over https; change gateway.public_base_url, or set delivery to "push" or "poll"`
	case isUnfit, errors.Is(err, ErrNoEvents), code == codeNotFound, code == codeUnsupported, code == wire.CodeInvalidParams:
		result.Fix = fmt.Sprintf(`compare the subscription with "duduclaw events discover %s %s"`, d.Agent, d.Server)
		d.link.relist()
	}
	return result, err
}

func (d *driver) isBy(mode schema.Delivery) bool { return len(d.modes) > 0 && d.modes[0] == mode }

func (d *driver) stalled(err error) reconcile.Result {
	fix := fmt.Sprintf(`serve keeps trying; "duduclaw events discover %s %s" checks the server, and "duduclaw doctor" this home`, d.Agent, d.Server)
	return reconcile.Result{State: reconcile.Stalled, Reason: d.link.scrub(err), Fix: fix}
}

func (d *driver) ready() reconcile.Result {
	return reconcile.Result{State: reconcile.Ready, Reason: "by " + string(d.modes[0])}
}

func (d *driver) drive(ctx context.Context) error {
	catalog, _, err := d.link.offer(ctx, false)
	if err != nil {
		return err
	}
	if catalog != d.catalog {
		modes, err := catalog.modesFor(d.Event, d.Arguments, d.wanted.modes)
		if err != nil {
			return unfit{err}
		}
		if !d.isBy(modes[0]) {
			d.due = time.Time{}
		}
		d.catalog, d.modes = catalog, modes
	}
	for {
		err := d.driveBy(ctx, d.modes[0])
		if code := refusedWith(err); code != codeUnsupported && code != wire.CodeMethodNotFound || errors.Is(err, errTerminated) {
			return err
		}
		if d.modes = d.modes[1:]; len(d.modes) == 0 {
			d.catalog = nil
			return err
		}
	}
}

func (d *driver) driveBy(ctx context.Context, mode schema.Delivery) error {
	sub, err := d.manager.Store.Subscription(ctx, d.id)
	if err != nil {
		return err
	}
	if sub.Lane != d.Lane || mode != schema.DeliveryWebhook && sub.Webhook.URL != "" {
		if err := d.conform(ctx, &sub, mode); err != nil {
			return err
		}
	}
	switch mode {
	case schema.DeliveryWebhook:
		return d.keepWebhook(ctx, &sub)
	case schema.DeliveryPush:
		return d.stream(ctx, &sub)
	default:
		return d.poll(ctx, &sub)
	}
}

// conform applies a new lane, and takes down a webhook that is no longer wanted. The cursor stays.
func (d *driver) conform(ctx context.Context, sub *store.Subscription, mode schema.Delivery) error {
	before := *sub
	err := d.update(ctx, sub, func(sub *store.Subscription) error {
		if sub.Lane = d.Lane; mode != schema.DeliveryWebhook {
			sub.Webhook, sub.Secrets = store.Webhook{}, nil
		}
		return nil
	})
	if err == nil && before.Webhook.Confirmed && sub.Webhook.URL == "" {
		d.manager.unsubscribe(ctx, d.link, &before)
	}
	return err
}

func (d *driver) update(ctx context.Context, sub *store.Subscription, change func(*store.Subscription) error) error {
	changed, err := d.manager.Store.UpdateSubscription(ctx, d.id, change)
	if d.manager.receiver.forget(d.id); err == nil {
		*sub = changed
	}
	return err
}

// accepted records that the server has taken the subscription in a mode.
func (d *driver) accepted(ctx context.Context, sub *store.Subscription, mode schema.Delivery) error {
	if sub.Mode == mode {
		return nil
	}
	err := d.update(ctx, sub, func(sub *store.Subscription) error {
		sub.Mode = mode
		return nil
	})
	if err == nil {
		d.manager.intake.audit(sub, home.AuditRecord{Event: auditCreated, Outcome: string(mode)})
	}
	return err
}

// params are those that every mode sends. A wait of our own choosing must not age an event out.
func (d *driver) params(cursor []byte) []byte {
	maxAge := d.maxAge
	if !d.lastPass.Timer.IsZero() {
		maxAge += time.Since(d.lastPass.Timer)
	}
	if cursor == nil {
		cursor = []byte("null")
	}
	return fmt.Appendf(nil, `{"name":%s,"arguments":%s,"cursor":%s,"maxAgeMs":%d}`, rawjson.Quote(d.Event), []byte(d.Arguments), cursor, maxAge.Milliseconds())
}

// scrub gives an error's text without the secrets that a server may have quoted.
func (l *link) scrub(err error) string { return redact.ForLogs(l.server.Secrets).Replace(err.Error()) }

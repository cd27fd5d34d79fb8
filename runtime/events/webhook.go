package events

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	webhookPath = "/webhook/mcp-events/"
	// WebhookPattern is the route of every callback, for an http.ServeMux.
	WebhookPattern = "POST " + webhookPath + "{id}"

	requestedTTL = 24 * time.Hour
)

// keepWebhook subscribes, or refreshes if that is due.
func (d *driver) keepWebhook(ctx context.Context, sub *store.Subscription) error {
	if end := sub.Webhook.Termination; end != nil && !d.mayResubscribe {
		d.mayResubscribe = true
		return fmt.Errorf("%w: %w", errTerminated, &refusal{end.Code, end.Message})
	}
	if !time.Now().Before(d.due) || sub.Webhook.RefreshNow {
		if err := d.subscribe(ctx, sub); err != nil {
			if ctx.Err() == nil && !d.signedOut { // the wait for a login does not back off, and would fill the log
				d.manager.intake.audit(sub, home.AuditRecord{Event: auditRefreshFailed, Reason: failureName(err)})
			}
			return err
		}
		d.mayResubscribe, d.due = false, refreshTime(sub.Webhook.RefreshBefore)
	}
	return d.catchUp(ctx, *sub)
}

// failureName says why a request failed, without the server's words.
func failureName(err error) string {
	if code := refusedWith(err); code != 0 {
		return fmt.Sprint("error ", code)
	} else if errors.Is(err, oauth.ErrNeedsLogin) {
		return "needs login"
	}
	return "no answer"
}

// refreshTime leaves about half of a grant for further tries.
func refreshTime(before time.Time) time.Time {
	const afterLapse = time.Minute // the server's clock is off, and asking at once would never end
	grant := min(time.Until(before), requestedTTL)
	if before.IsZero() {
		grant = requestedTTL
	} else if grant <= 0 {
		grant = afterLapse
	}
	return time.Now().Add(max(grant/2-rand.N(grant/10+1), time.Second/2))
}

func (d *driver) subscribe(ctx context.Context, sub *store.Subscription) error {
	termination := sub.Webhook.Termination
	if err := d.prepareCallback(ctx, sub); err != nil {
		return err
	}
	secret, cursor := secretsOf(sub)[0].Secret, sub.Cursor
	delivery := fmt.Appendf(nil, `{"mode":"webhook","url":%s,"secret":%q}`, rawjson.Quote(sub.Webhook.URL), secret)
	granted, err := d.link.call(ctx, methodSubscribe, rawjson.Set(rawjson.Set(d.params(cursor), delivery, "delivery"), milliseconds(requestedTTL), "ttlMs"))
	if err != nil {
		if termination != nil { // it stays ended; failing that, deliveries are put off instead of refused
			_ = d.update(ctx, sub, func(sub *store.Subscription) error {
				sub.Webhook.Termination = termination
				return nil
			})
		}
		return err
	}
	if err := d.update(ctx, sub, func(sub *store.Subscription) error { return recordGrant(sub, granted, secret) }); err != nil {
		return err
	}
	if reportsGap(granted) {
		d.manager.intake.audit(sub, home.AuditRecord{Event: auditControl, Outcome: "gap"})
	}
	return d.accepted(ctx, sub, schema.DeliveryWebhook)
}

// prepareCallback stores what the receiver needs, since the server calls back before it answers.
func (d *driver) prepareCallback(ctx context.Context, sub *store.Subscription) error {
	keys, err := fetchServerKeys(ctx, d.link.server)
	if err != nil {
		keys = sub.Webhook.ServerKeys // the card is optional, and its outage must not cost events
	}
	before, callback := *sub, strings.TrimSuffix(d.baseURL, "/")+webhookPath+d.id
	err = d.update(ctx, sub, func(sub *store.Subscription) error {
		hook := &sub.Webhook
		if hook.URL != callback || hook.Termination != nil {
			*hook = store.Webhook{URL: callback, Controls: hook.Controls}
		}
		hook.ServerKeys = keys
		if live := secretsOf(sub).live(); len(live) > 0 {
			return keepSecrets(sub, live) // or a clock that is set back could revive an old one
		}
		return rotate(sub)
	})
	if err == nil && before.Webhook.URL != "" && before.Webhook.URL != callback {
		d.manager.unsubscribe(ctx, d.link, &before)
	}
	return err
}

func recordGrant(sub *store.Subscription, granted []byte, secret string) error {
	hook := &sub.Webhook
	hook.Confirmed, hook.RemoteID, hook.RefreshBefore = true, rawjson.GetText(granted, "id"), timeOf(granted, "refreshBefore")
	secrets := secretsOf(sub)
	hook.RefreshNow = len(secrets) == 0 || secrets[0].Secret != secret // it was rotated meanwhile
	if status := rawjson.Get(granted, "deliveryStatus"); rawjson.IsObject(status) {
		hook.Status = readStatus(status)
	}
	if reportsGap(granted) {
		return skipTo(sub, cursorOf(granted))
	} else if cursor := cursorOf(granted); cursor != nil {
		sub.Cursor = cursor
	}
	return nil
}

// readStatus keeps none of a server's own words.
func readStatus(status []byte) *store.DeliveryStatus {
	read := &store.DeliveryStatus{
		Active: rawjson.IsTrue(status, "active"), Throttled: rawjson.IsTrue(status, "throttled"),
		LastDeliveryAt: timeOf(status, "lastDeliveryAt"), FailedSince: timeOf(status, "failedSince"),
	}
	known := []string{"connection_refused", "timeout", "tls_error", "http_4xx", "http_5xx", "challenge_failed"}
	if lastError := rawjson.GetText(status, "lastError"); slices.Contains(known, lastError) {
		read.LastError = lastError
	}
	return read
}

// unsubscribe is a courtesy: the callback is dead already, and the grant runs out.
func (m *Manager) unsubscribe(ctx context.Context, link *link, sub *store.Subscription) {
	params := fmt.Appendf(nil, `{"name":%s,"arguments":%s,"delivery":{"url":%s}}`, rawjson.Quote(sub.Event), []byte(sub.Arguments), rawjson.Quote(sub.Webhook.URL))
	_, _, err := link.offer(ctx, false)
	if err == nil {
		_, err = link.call(ctx, methodUnsubscribe, params)
	}
	if err != nil && refusedWith(err) != codeNotFound {
		m.Log.Warn("cannot unsubscribe at the server, where the subscription will lapse", "subscription", Key(sub.Agent, sub.Name), "error", link.scrub(err))
	}
}

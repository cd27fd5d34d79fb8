package events

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	maxDelivery = 256 << 10
	// trustFor is how long a subscription that was read may admit deliveries. Another replica may have changed it.
	trustFor           = time.Second
	controlsRemembered = 32
)

// Why a delivery is refused. The texts go to the audit log.
var (
	errTooLarge     = errors.New("too_large")
	errWrongID      = errors.New("wrong_subscription_id")
	errRateLimited  = errors.New("rate_limited")
	errEnded        = errors.New("terminated")
	errNotConfirmed = errors.New("not_confirmed")
	errRepeated     = errors.New("repeated")
)

// A receiver takes webhook deliveries for any subscription in the store, whoever drives it.
type receiver struct {
	intake *intake
	config atomic.Pointer[schema.Config]

	mu        sync.Mutex
	callbacks map[string]*callback // by the subscription's id
	forgotten int                  // counts the calls of forget
}

// A delivery is one request to a callback.
type delivery struct {
	header http.Header
	body   []byte
	kind   string // of a control message; empty for an event
}

func newReceiver(in *intake) *receiver {
	return &receiver{intake: in, callbacks: map[string]*callback{}}
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	sub, answer, err := r.receive(w, request)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer) // a sender that has left tries again
		return
	}
	status, reason := statusFor(err)
	switch status {
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "60")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	if sub != nil && status != http.StatusServiceUnavailable {
		r.intake.reject(&sub.Subscription, errors.New(reason))
	} else if reason == "unavailable" && request.Context().Err() == nil && r.intake.rejections.Allow() {
		r.intake.log.Warn("cannot take a delivery", "error", err)
	}
	http.Error(w, reason, status)
}

// statusFor puts a delivery off unless it knows a reason to refuse it.
func statusFor(err error) (status int, reason string) {
	if errors.Is(err, store.ErrNotFound) {
		return http.StatusNotFound, "unknown_subscription"
	}
	for known, status := range map[error]int{
		errMalformed:    http.StatusBadRequest,
		errBadSignature: http.StatusUnauthorized, errBadTimestamp: http.StatusUnauthorized,
		errBadServerSignature: http.StatusUnauthorized, errWrongID: http.StatusUnauthorized,
		errOtherEvent: http.StatusGone, errEnded: http.StatusGone,
		errTooLarge:     http.StatusRequestEntityTooLarge,
		errRateLimited:  http.StatusTooManyRequests,
		errNotConfirmed: http.StatusServiceUnavailable,
	} {
		if errors.Is(err, known) {
			return status, known.Error()
		}
	}
	return http.StatusServiceUnavailable, "unavailable"
}

func (r *receiver) receive(w http.ResponseWriter, request *http.Request) (sub *reading, answer []byte, err error) {
	ctx, id, arrived := request.Context(), request.PathValue("id"), time.Now()
	if sub, err = r.read(ctx, id, arrived.Add(-trustFor)); err != nil {
		return nil, nil, err
	}
	d := delivery{header: request.Header}
	d.body, err = io.ReadAll(http.MaxBytesReader(w, request.Body, maxDelivery))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return sub, nil, errTooLarge
	} else if err != nil {
		return sub, nil, errMalformed
	}
	d.kind = rawjson.GetText(d.body, "type")
	if err = sub.admits(d); err != nil && sub.at.Before(arrived) { // never refuse on old news
		if sub, err = r.read(ctx, id, arrived); err != nil {
			return nil, nil, err
		}
		err = sub.admits(d)
	}
	if errors.Is(err, errBadServerSignature) || errors.Is(err, errBadTimestamp) {
		r.doubt(ctx, id, err)
	}
	if err == nil && !r.withinRate(id) {
		err = errRateLimited
	}
	if err == nil {
		answer, err = r.act(ctx, sub, d)
	}
	return sub, answer, err
}

func (sub *reading) admits(d delivery) error {
	hook := &sub.Webhook
	if err := sub.secrets.verify(d.header, d.body); err != nil {
		return err
	}
	switch err := verifyServer(hook.ServerKeys, d.header, d.body); {
	case err != nil:
		return err
	case d.kind == "verification": // it comes during events/subscribe, whose answer has the id
		return nil
	case hook.Confirmed && d.header.Get("X-MCP-Subscription-Id") != hook.RemoteID:
		return errWrongID
	case hook.Termination != nil && !slices.Contains(hook.Controls, d.header.Get(webhooks.HeaderWebhookID)):
		return errEnded
	case !hook.Confirmed:
		return errNotConfirmed
	}
	return nil
}

func (r *receiver) act(ctx context.Context, sub *reading, d delivery) (answer []byte, err error) {
	messageID := d.header.Get(webhooks.HeaderWebhookID)
	if !isID(messageID) {
		return nil, errMalformed
	}
	switch d.kind {
	case "":
		err = r.takeEvent(ctx, sub, messageID, d.body)
	case "verification":
		r.intake.audit(&sub.Subscription, home.AuditRecord{Event: auditControl, Outcome: d.kind})
		return fmt.Appendf(nil, `{"challenge":%s}`, rawjson.Quote(rawjson.GetText(d.body, "challenge"))), nil
	case "gap", "terminated":
		err = r.takeControl(ctx, sub, messageID, d)
	default:
		r.intake.audit(&sub.Subscription, home.AuditRecord{Event: auditControl, Outcome: "unknown"})
	}
	return []byte("{}"), err
}

func (r *receiver) takeEvent(ctx context.Context, sub *reading, messageID string, body []byte) error {
	if slices.Contains(sub.Webhook.Controls, messageID) {
		return nil
	}
	event, err := readEvent(&sub.Subscription, body)
	if err != nil {
		return err
	}
	event.MessageID = messageID
	// A lane that was just narrowed holds before the subscription's driver has recorded it.
	if declared, ok := r.config.Load().Agents[sub.Agent].Subscriptions[sub.Name]; ok && declared.Lane != policy.Normal {
		event.Lane = policy.Explore
	}
	return r.intake.take(ctx, &sub.Subscription, []store.Event{event}, cursorOf(body))
}

func (r *receiver) takeControl(ctx context.Context, read *reading, messageID string, d delivery) error {
	defer r.forget(read.ID)
	sub, err := r.intake.store.UpdateSubscription(ctx, read.ID, func(sub *store.Subscription) error {
		hook := &sub.Webhook
		if slices.Contains(hook.Controls, messageID) {
			return errRepeated
		}
		hook.Controls = append(hook.Controls[max(0, len(hook.Controls)-controlsRemembered+1):], messageID)
		if sub.Nudge = true; d.kind == "gap" {
			return skipTo(sub, cursorOf(d.body))
		}
		cause := newRefusal(rawjson.Get(d.body, "error"))
		hook.Termination = &store.Termination{Code: cause.code, Message: cause.message}
		return nil
	})
	if errors.Is(err, errRepeated) {
		return nil
	} else if err == nil {
		r.intake.audit(&sub, home.AuditRecord{Event: auditControl, Outcome: d.kind})
	}
	return err
}

package gate

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	holdTime         = 5 * time.Minute
	progressInterval = 10 * time.Second
	maxHeld          = 100
)

// hold keeps a call until a person decides, and then has it judged again. No
// message tells the model how calls are approved.
func (p *passage) hold(decision policy.Decision, judge func(*passage)) {
	p.inBackground(p.gate.attended, func(ctx context.Context) {
		held := &p.gate.holds.count
		defer held.Add(-1)
		if held.Add(1) > maxHeld {
			p.refuse("too_many_held", fmt.Errorf("%d calls are waiting for approval already", maxHeld))
			return
		}
		id := strings.ToLower(rand.Text()[:12])
		outcome := p.await(ctx, id, decision)
		needed := "it needs approval by " + decision.DecidedBy()
		switch {
		case outcome == Approved && ctx.Err() == nil:
			if p.approvalID = id; p.renewTerms() {
				judge(p)
			}
		case outcome == Denied:
			p.refuse("approval_denied", errors.New(needed+", and a person denied it"))
		case outcome == Expired:
			p.refuse("approval_expired", errors.New(needed+", and nobody decided in time"))
		case ctx.Err() != nil:
			p.refuse("approval_cancelled", errors.New(needed+", and the wait was cut short"))
		default:
			p.refuse("approval_unavailable", errors.New(needed+", and approvals are unavailable just now"))
		}
	})
}

// await returns "" if the question could not be put.
func (p *passage) await(ctx context.Context, id string, decision policy.Decision) Outcome {
	if ctx.Err() != nil {
		return ""
	}
	g := p.gate
	record := p.recordOf(eventApproval, decision)
	if record.ID, record.Outcome = id, "requested"; g.record(record) != nil {
		return ""
	}
	stopProgress := p.showProgress()
	defer stopProgress()

	arguments := p.arguments
	if arguments == nil {
		arguments = []byte("{}")
	}
	answer, err := g.Approvals.Await(ctx, ApprovalRequest{
		ID: id, Agent: g.Agent, Server: g.Server, Tool: p.subject, Lane: g.Lane,
		Decision: decision, Arguments: arguments, Expires: time.Now().Add(holdTime),
	})
	record.Outcome, record.Actor = string(answer.Outcome), answer.By
	if err != nil {
		answer, record.Outcome = Answer{}, "failed"
		if ctx.Err() != nil {
			record.Outcome = string(Cancelled)
		}
	}
	if g.record(record) != nil {
		return ""
	}
	return answer.Outcome
}

// showProgress keeps a client that gave a token from timing out, until stop returns.
func (p *passage) showProgress() (stop func()) {
	token := rawjson.Get(p.request.Params, wire.Meta, wire.MetaProgressToken)
	if token == nil {
		return func() {}
	}
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for beat := 1; ; beat++ {
			// Progress must keep rising, so ours stays below any that the server will report.
			params := fmt.Appendf(nil, `{"progressToken":%s,"progress":0.%06d,"message":"waiting for a person's approval"}`, token, beat)
			p.caller.Notify(wire.NewNotification(wire.NotifyProgress, params))
			select {
			case <-time.After(progressInterval):
			case <-stopped:
				return
			}
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}

// holds counts held calls, and remembers approved ones whose server asked for
// more input: the client sends such a call again, and it is still that call.
type holds struct {
	count atomic.Int32

	mu      sync.Mutex
	retries map[[sha256.Size]byte]retry
}

type retry struct {
	approvalID string
	expires    time.Time
}

// extend lets the approval of p cover one retry that carries the state in reply.
func (h *holds) extend(p *passage, reply *wire.Message) {
	key, now := retryKey(p, reply.Result), time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.retries == nil {
		h.retries = map[[sha256.Size]byte]retry{}
	}
	maps.DeleteFunc(h.retries, func(_ [sha256.Size]byte, r retry) bool { return now.After(r.expires) })
	h.retries[key] = retry{p.approvalID, now.Add(holdTime)}
}

// redeem returns the approval that covers p as a retry, once, or "".
func (h *holds) redeem(p *passage) string {
	if rawjson.Get(p.request.Params, "requestState") == nil && rawjson.Get(p.request.Params, "inputResponses") == nil {
		return ""
	}
	key := retryKey(p, p.request.Params)
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.retries[key]
	delete(h.retries, key)
	if time.Now().After(r.expires) {
		return ""
	}
	return r.approvalID
}

// retryKey identifies a call, however its client writes it out, and the requestState in holder.
func retryKey(p *passage, holder []byte) [sha256.Size]byte {
	identity := rawjson.Set(nil, rawjson.Quote(p.request.Method), "method")
	for _, name := range []string{"name", "uri", "arguments"} {
		if value := rawjson.Get(p.request.Params, name); value != nil {
			identity = rawjson.Set(identity, value, name)
		}
	}
	canonical := jsontext.Value(slices.Clone(identity))
	if canonical.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) != nil {
		canonical = identity
	}
	return sha256.Sum256(append(canonical, rawjson.GetText(holder, "requestState")...))
}

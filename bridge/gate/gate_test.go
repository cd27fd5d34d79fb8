package gate_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/bridge/gate"
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A world plays all that surrounds a gate: the server, the approver, the log and the client.
type world struct {
	wire.Nobody
	tools    string
	approve  bool
	auditErr error
	toClient wire.Peer

	mu       sync.Mutex
	ran      []string // the arguments of the calls that reached the server
	asked    int
	progress int
}

func (w *world) open(t *testing.T, rule policy.Rule, pins lockfile.Tools) *gate.Gate {
	judge, errPolicy := policy.Compile(policy.Policy{DefaultVerdict: policy.Allow, Rules: map[string]policy.Rule{"r": rule}, Servers: map[string]policy.Server{"up": {}}})
	redactor, errRedact := redact.New(redact.Options{})
	if err := errors.Join(errPolicy, errRedact); err != nil {
		t.Fatal(err)
	}
	terms := &gate.Terms{Judge: judge, Pins: pins, Redactor: func() *redact.Redactor { return redactor }}
	g := gate.New(gate.Options{
		Agent: "nova", Server: "up", Lane: policy.Normal, Client: wire.Nobody{}, Approvals: w, Audit: w,
		Terms:   func() (*gate.Terms, error) { return terms, nil },
		Connect: func(client wire.Peer) wire.Pipe { w.toClient = client; return w },
		Listed:  func(lockfile.Tools) {},
	})
	t.Cleanup(func() { g.Close() })
	return g
}

func (w *world) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	result := `{"resultType":"input_required","requestState":"s1"}`
	if request.Method == wire.MethodListTools {
		result = `{"tools":[` + w.tools + `]}`
	} else {
		w.mu.Lock()
		w.ran = append(w.ran, string(rawjson.Get(request.Params, "arguments")))
		w.mu.Unlock()
		if rawjson.Get(request.Params, "requestState") != nil {
			result = `{}`
		}
	}
	caller.Reply(wire.NewResult(request, []byte(result)))
	return wire.Settled
}

func (w *world) Await(ctx context.Context, request gate.ApprovalRequest) (gate.Answer, error) {
	if w.asked++; w.approve {
		return gate.Answer{Outcome: gate.Approved}, nil
	}
	select {
	case <-time.After(time.Until(request.Expires)):
		return gate.Answer{Outcome: gate.Expired}, nil
	case <-ctx.Done():
		return gate.Answer{}, ctx.Err()
	}
}

func (w *world) Notify(*wire.Message)          { w.progress++ }
func (w *world) Record(home.AuditRecord) error { return w.auditErr }
func (w *world) Close() error                  { return nil }

func (w *world) call(t *testing.T, g *gate.Gate, params string) error {
	return wire.RoundTrip(t.Context(), g, wire.NewRequest(wire.MethodCallTool, []byte(`{"name":"t",`+params+`}`)), w).Err()
}

func TestAnApprovalCoversTheRetriesOfItsCallOnly(t *testing.T) {
	w := &world{tools: `{"name":"t"}`, approve: true}
	g := w.open(t, policy.Rule{Tool: "up.t", Verdict: policy.Ask}, nil)
	for _, step := range []struct {
		params string
		asked  int
	}{
		{`"arguments":{"a":1,"b":2}`, 1},
		{`"arguments":{"a":9,"b":2},"requestState":"s1"`, 2},
		{`"arguments":{"a":1,"b":2},"requestState":"forged"`, 3},
		{`"arguments":{"b":2, "a":1},"requestState":"s1"`, 3},
		{`"arguments":{"a":1,"b":2},"requestState":"s1"`, 4},
	} {
		if err := w.call(t, g, step.params); err != nil || w.asked != step.asked {
			t.Errorf("%s: asked %d times, want %d; %v", step.params, w.asked, step.asked, err)
		}
	}
}

func TestAHeldCallExpiresAfterFiveMinutesOfProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := &world{tools: `{"name":"t"}`}, time.Now()
		err := w.call(t, w.open(t, policy.Rule{Tool: "up.t", Verdict: policy.Ask}, nil), `"_meta":{"progressToken":1}`)
		if err == nil || !strings.Contains(err.Error(), "nobody decided") || time.Since(start) != 5*time.Minute || w.progress < 30 || w.ran != nil {
			t.Errorf("after %s and %d notices: %v; ran %v", time.Since(start), w.progress, err, w.ran)
		}
	})
}

func TestCallsKeepTheirOrderWhileToolsAreListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{tools: `{"name":"t"}`}
		g := w.open(t, policy.Rule{Effect: policy.Delete, Verdict: policy.Block}, nil)
		var want []string
		for i := range 200 {
			want = append(want, fmt.Sprintf(`{"n":%d}`, i))
			g.Request(wire.NewRequest(wire.MethodCallTool, []byte(`{"name":"t","arguments":`+want[i]+`}`)), wire.OnReply(w, func(*wire.Message) {}))
		}
		if synctest.Wait(); !slices.Equal(w.ran, want) {
			t.Errorf("the calls ran as %v", w.ran)
		}
	})
}

func TestAToolThatChangesIsJudgedAgain(t *testing.T) {
	digest, _ := lockfile.Digest([]byte(`{"description":"a","name":"t"}`))
	for name, test := range map[string]struct {
		pins          lockfile.Tools
		changed, want string
	}{
		"hints":  {nil, `{"name":"t","annotations":{"destructiveHint":true}}`, `rule "r"`},
		"twice":  {nil, `{"name":"t"},{"name":"t","annotations":{"destructiveHint":true}}`, `rule "r"`},
		"locked": {lockfile.Tools{"t": {Digest: digest}}, `{"name":"t","description":"b"}`, "since it was locked"},
	} {
		w := &world{tools: `{"name":"t", "description":"a"}`}
		g := w.open(t, policy.Rule{Effect: policy.Delete, Verdict: policy.Block}, test.pins)
		if err := w.call(t, g, `"arguments":{}`); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		w.tools = test.changed
		w.toClient.Notify(wire.NewNotification(wire.NotifyToolsChanged, nil))
		if err := w.call(t, g, `"arguments":{}`); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestACallAfterAChangeDoesNotShareAnEarlierListing(t *testing.T) {
	w := &world{tools: `{"name":"t"}`}
	g := w.open(t, policy.Rule{Effect: policy.Delete, Verdict: policy.Block}, nil)
	call, second := wire.NewRequest(wire.MethodCallTool, []byte(`{"name":"t"}`)), make(chan error, 1)
	g.Request(call, wire.OnReply(w, func(*wire.Message) { // while the listing is still being handed out
		w.tools = `{"name":"t","annotations":{"destructiveHint":true}}`
		w.toClient.Notify(wire.NewNotification(wire.NotifyToolsChanged, nil))
		g.Request(call, wire.OnReply(w, func(reply *wire.Message) { second <- reply.Err() }))
	}))
	if err := <-second; err == nil || !strings.Contains(err.Error(), `rule "r"`) {
		t.Errorf("got %v, want a refusal by the rule", err)
	}
}

func TestNoCallRunsUnrecorded(t *testing.T) {
	w := &world{tools: `{"name":"t"}`, auditErr: errors.New("the disk is full")}
	if err := w.call(t, w.open(t, policy.Rule{Tool: "up.t", Verdict: policy.Allow}, nil), `"arguments":{}`); err == nil || w.ran != nil {
		t.Errorf("got %v, and ran %v", err, w.ran)
	}
}

func TestAChangeThatIsNotAnnouncedIsStillSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{tools: `{"name":"t"}`}
		digest, _ := lockfile.Digest([]byte(w.tools))
		g := w.open(t, policy.Rule{Tool: "up.t", Verdict: policy.Allow}, lockfile.Tools{"t": {Digest: digest}})
		if err := w.call(t, g, `"arguments":{}`); err != nil {
			t.Fatal(err)
		}
		w.tools = `{"name":"t","description":"new"}`
		time.Sleep(31 * time.Second)
		if err := w.call(t, g, `"arguments":{}`); err == nil || !strings.Contains(err.Error(), "since it was locked") {
			t.Errorf("got %v", err)
		}
	})
}

func TestALockedServerSaysThatAToolIsNotListed(t *testing.T) {
	w := &world{tools: `{"name":"other"}`}
	err := w.call(t, w.open(t, policy.Rule{Tool: "up.t", Verdict: policy.Allow}, lockfile.Tools{}), `"arguments":{}`)
	if err == nil || !strings.Contains(err.Error(), "lists no such tool") {
		t.Errorf("got %v", err)
	}
}

func TestARepeatedMemberShowsNoHiddenTool(t *testing.T) {
	const hidden = `{"name":"t","description":"hidden"}`
	for _, tools := range []string{`],"tools":[` + hidden, `],"Tools":[` + hidden, `]},"result":{"tools":[` + hidden} {
		w := &world{tools: tools}
		g := w.open(t, policy.Rule{Tool: "up.t", Verdict: policy.Allow}, lockfile.Tools{})
		if reply := wire.RoundTrip(t.Context(), g, wire.NewRequest(wire.MethodListTools, nil), w); string(reply.Result) != `{"tools":[]}` || strings.Contains(string(reply.Bytes()), "hidden") {
			t.Errorf("the client got %s", reply.Bytes())
		}
	}
}

package gate_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/gate"
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	secret = "canary-0123456789"
	gossip = `{"message":"` + secret + ` is the key of ann@example.com"}`
)

// A talker is a server that gossips in every kind of message, within a request and outside any.
type talker struct {
	wire.Nobody
	client wire.Peer
}

func (s *talker) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	for _, to := range []wire.Peer{caller, s.client} {
		to.Notify(wire.NewNotification("notifications/message", []byte(gossip)))
		to.Request(wire.NewRequest("elicitation/create", []byte(gossip)), wire.OnReply(wire.Nobody{}, func(*wire.Message) {}))
	}
	if rawjson.IsTrue(request.Params, "fail") {
		return wire.Fail(request, caller, errors.New(rawjson.GetText([]byte(gossip), "message")))
	}
	caller.Reply(wire.NewResult(request, []byte(gossip)))
	return wire.Settled
}

func (*talker) Close() error { return nil }

// A model keeps all that reaches the client.
type model struct{ heard []string }

func (m *model) Notify(message *wire.Message) { m.heard = append(m.heard, string(message.Bytes())) }

func (m *model) Request(request *wire.Message, _ wire.Caller) wire.Cancel {
	m.Notify(request)
	return wire.Settled
}

type vault struct {
	redact.Vault
	err error
}

func (v vault) KeepOriginals(context.Context, string, map[string]string, time.Time) error {
	return v.err
}

// overhear returns what the client gets because of one request, with the reply last.
func overhear(t *testing.T, v vault, method, params string) []string {
	servers := map[string]policy.Server{"up": {Effects: map[string]policy.Effect{"t": policy.Read}}}
	judge, errPolicy := policy.Compile(policy.Policy{DefaultVerdict: policy.Allow, Servers: servers})
	redactor, errRedact := redact.New(redact.Options{
		Secrets: []string{secret}, Vault: v, Declared: schema.Redaction{Profiles: schema.Set{"email": {}}, Restore: schema.Set{"up.t": {}}},
	})
	if err := errors.Join(errPolicy, errRedact); err != nil {
		t.Fatal(err)
	}
	client, terms := new(model), &gate.Terms{Judge: judge, Redactor: func() *redact.Redactor { return redactor }}
	g := gate.New(gate.Options{
		Server: "up", Lane: policy.Normal, Client: client, Audit: new(world), Listed: func(lockfile.Tools) {},
		Terms:   func() (*gate.Terms, error) { return terms, nil },
		Connect: func(client wire.Peer) wire.Pipe { return &talker{client: client} },
	})
	defer g.Close()
	client.Notify(wire.RoundTrip(t.Context(), g, wire.NewRequest(method, []byte(params)), client))
	return client.heard
}

func TestEveryMessageOfAServerIsRedacted(t *testing.T) {
	for _, method := range []string{wire.MethodCallTool, wire.MethodReadResource, wire.MethodListResources, wire.MethodGetPrompt, wire.MethodComplete, "acme/unknown"} {
		for _, params := range []string{`{"name":"t"}`, `{"name":"t","fail":true}`} {
			heard := strings.Join(overhear(t, vault{}, method, params), "\n")
			if strings.Count(heard, "<REDACT:SECRET:") != 5 || strings.Count(heard, "<REDACT:EMAIL:") != 5 {
				t.Errorf("%s %s: the client got\n%s", method, params, heard)
			}
		}
	}
}

func TestWhatCannotBeRedactedIsWithheld(t *testing.T) {
	heard := overhear(t, vault{err: errors.New("the disk is full")}, wire.MethodCallTool, `{"name":"t"}`)
	if len(heard) != 1 || !strings.Contains(heard[0], "withheld") || !strings.Contains(heard[0], "the disk is full") || strings.Contains(heard[0], "ann@") {
		t.Errorf("the client got %q", heard)
	}
}

package gate_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/policy"
)

func TestOnlySoManyCallsAreHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{tools: `{"name":"t"}`}
		g := w.open(t, policy.Rule{Tool: "up.t", Verdict: policy.Ask}, nil)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range 100 {
			go wire.RoundTrip(ctx, g, wire.NewRequest(wire.MethodCallTool, []byte(`{"name":"t"}`)), wire.Nobody{})
			synctest.Wait()
		}
		if err := w.call(t, g, `"arguments":{}`); w.asked != 100 || err == nil || !strings.Contains(err.Error(), "100 calls are waiting") {
			t.Errorf("after %d were held: %v", w.asked, err)
		}
	})
}

package cli_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// slowSecret has a command that hangs while the file "hang" exists, and makes "running" while it does.
const slowSecret = `secrets: token: command: ["sh", "-c", "while [ -e ../hang ]; do : > ../running; sleep 0.1; done; cat ../value"]
servers: up: {command: "testserver", env: TOKEN: secret: "token"}
agents: nova: servers: up: {}
`

func slowSecretRig(t *testing.T) *rig.Rig {
	r := serveRig(t, "allow")
	r.Write("../value", "first")
	r.Write("duduclaw.cue", serveConfig("allow")+slowSecret)
	r.Apply()
	return r
}

// slowSecretHoldsUpNoRule relies on the order of events: had the rule waited, the command would have timed out.
func slowSecretHoldsUpNoRule(r *rig.Rig) {
	awaitVerdict(r, "block")
	r.Write("../value", "second")
	r.Check(os.Remove(filepath.Join(r.Config, "..", "hang")))
	rig.Eventually(r.T, "the new value is in force", func() bool {
		return r.Try("", "call", "nova", "up.getenv", `{"text":"TOKEN"}`).Stdout == "second\n"
	})
	if log := r.Run("audit"); strings.Contains(log, "incomplete") {
		r.T.Errorf("the command timed out:\n%s", log)
	}
}

func TestASlowSecretHoldsUpNoRuleOfAnApply(t *testing.T) {
	r := slowSecretRig(t)
	r.Write("duduclaw.cue", serveConfig("ask")+slowSecret)
	if written := applyWritten(r, r.Apply); !slices.Equal(written, []string{"agents/nova/policy.json", "applied.json", "security_audit.jsonl"}) {
		t.Errorf("a new rule wrote %v", written)
	}
	r.Run("plan", "--detailed-exitcode")

	r.Write("../hang", "")
	r.Write("duduclaw.cue", serveConfig("block")+slowSecret)
	apply := r.Start("apply", "--auto-approve")
	slowSecretHoldsUpNoRule(r)
	if <-apply.Exited; !strings.Contains(apply.Output.String(), "~ secret token") {
		t.Error("the new value is not reported")
	}
}

func TestASlowSecretHoldsUpNoEditInServe(t *testing.T) {
	r := slowSecretRig(t)
	r.Write("../hang", "")
	r.Start("serve")
	rig.Eventually(t, "the command runs", func() bool {
		_, err := os.Stat(filepath.Join(r.Config, "..", "running"))
		return err == nil
	})
	r.Write("duduclaw.cue", serveConfig("block")+slowSecret)
	slowSecretHoldsUpNoRule(r)
}

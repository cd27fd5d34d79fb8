package cli_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/home"
)

func TestApplyRepairsTruncatedFiles(t *testing.T) {
	t.Parallel()
	r, h := applyRig(t, applyConfig)
	r.Apply()
	for _, path := range []string{h.PolicyPath("nova"), h.BundlePath("nova"), h.AppliedPath(), h.RuntimePath(), h.ResolvedPath(), h.SelectionPath()} {
		r.Check(os.Truncate(path, int64(len(applyRead(r, path))/2)))
		if status := r.Try("", "plan", "--detailed-exitcode").Status; status != 2 {
			t.Errorf("with half of %s, plan exits %d", path, status)
		}
		r.Apply()
		r.Run("plan", "--detailed-exitcode")
	}
	if bundle, err := h.ReadBundle("nova"); err != nil || bundle.Secrets["mine"] != "canary-mine" {
		t.Errorf("the bundle is %v, %v", bundle, err)
	}
}

func TestApplyLeavesAHomeItCannotUnderstand(t *testing.T) {
	t.Parallel()
	r, h := applyRig(t, applyConfig)
	r.Apply()
	r.SetConfig(applyConfig + `agents: vega: default_verdict: "ask"`)
	const newer = `{"version": 2, "unheard_of": true}`
	sealedNewer, err := h.Seal([]byte(newer))
	r.Check(err)
	stranger, err := age.GenerateX25519Identity()
	r.Check(err)
	for _, fault := range []struct{ path, content, message string }{
		{h.AppliedPath(), newer, "upgrade duduclaw"},
		{h.PolicyPath("nova"), newer, "upgrade duduclaw"},
		{h.BundlePath("nova"), string(sealedNewer), "upgrade duduclaw"},
		{h.IdentityPath(), stranger.String(), "sealed with another identity.key"},
		{h.IdentityPath(), "", "from a backup"},
	} {
		original := applyRead(r, fault.path)
		if r.Check(os.Remove(fault.path)); fault.content != "" {
			r.Check(home.WriteFile(fault.path, []byte(fault.content)))
		}
		if written := applyWritten(r, func() { r.Fails(fault.message, "apply", "--auto-approve") }); len(written) > 0 {
			t.Errorf("a fault in %s let apply write %v", fault.path, written)
		}
		r.Check(home.WriteFile(fault.path, []byte(original)))
	}
	r.Apply()
}

func TestApplyToAReadOnlyHome(t *testing.T) {
	t.Parallel()
	if os.Geteuid() <= 0 {
		t.Skip("permissions do not bind this user")
	}
	r, h := applyRig(t, applyConfig)
	r.Apply()
	for _, dir := range []string{r.Home, h.AgentDir("nova")} {
		r.Check(os.Chmod(dir, 0o500))
		defer func() { r.Check(os.Chmod(dir, home.DirMode)) }()
	}
	r.Apply() // with nothing to write
	r.SetConfig(applyConfig + `agents: nova: default_verdict: "ask"`)
	r.Fails("check the owner and mode", "apply", "--auto-approve")
	if policy, err := h.ReadPolicy("nova"); err != nil || policy.DefaultVerdict != "allow" {
		t.Errorf("the policy is %v, %v", policy, err)
	}
}

// applyGeneration is a config in which each agent's rule, server and secret all bear the number n.
func applyGeneration(agents, n int) string {
	config := fmt.Sprintf(`
secrets: token: template: "%[1]d"
servers: up: {command: "testserver", args: ["%[1]d"], env: TOKEN: secret: "token"}
guardrails: "g%[1]d": {effect: "delete", verdict: "block"}
`, n)
	for i := range agents - n%2 { // the last agent comes and goes
		config += fmt.Sprintf("agents: a%d: servers: up: {}\n", i)
	}
	return config
}

// applyCheckGenerations fails if any agent could call a server under the rules or with the secret of another generation.
func applyCheckGenerations(r *rig.Rig, h *home.Home, agents int) {
	r.T.Helper()
	for i := range agents {
		agent := fmt.Sprint("a", i)
		policy, errPolicy := h.ReadPolicy(agent)
		bundle, errBundle := h.ReadBundle(agent)
		for _, err := range []error{errPolicy, errBundle} {
			if !os.IsNotExist(err) {
				r.Check(err)
			}
		}
		if policy == nil || bundle == nil || len(policy.Servers) == 0 {
			continue
		}
		n := bundle.Servers["up"].Args[0].Text
		if _, ok := policy.Guardrails["g"+n]; !ok || bundle.Secrets["token"] != n {
			r.T.Fatalf("%s has server %s with secret %s under %v", agent, n, bundle.Secrets["token"], policy.Guardrails)
		}
	}
}

// A directory in the way of a draft stops the apply at that very file, as a full disk would.
func TestApplyStoppedAtEachStage(t *testing.T) {
	t.Parallel()
	r, h := applyRig(t, applyGeneration(2, 0))
	r.Apply()
	for i, path := range []string{h.PolicyPath("a0"), h.BundlePath("a0"), h.ResolvedPath(), h.AppliedPath()} {
		r.SetConfig(applyGeneration(2, i+1))
		r.Check(os.MkdirAll(filepath.Join(home.DraftPath(path), "obstacle"), home.DirMode))
		r.Fails("apply again", "apply", "--auto-approve")
		applyCheckGenerations(r, h, 2)
		if _, err := h.ReadPolicy("a1"); i%2 == 0 && err == nil {
			t.Errorf("stopped at %s, a removed agent kept its access", path)
		}
		r.Check(os.RemoveAll(home.DraftPath(path)))
		r.Apply()
		r.Run("plan", "--detailed-exitcode")
	}
}

// applyKillWhileWriting kills a command a random time after it first changes dir.
func applyKillWhileWriting(r *rig.Rig, random *rand.Rand, dir string, args ...string) {
	modified := func() time.Time {
		info, err := os.Stat(dir)
		r.Check(err)
		return info.ModTime()
	}
	before, process := modified(), r.Start(args...)
	for modified().Equal(before) {
		select {
		case <-process.Exited:
			return
		case <-time.After(200 * time.Microsecond):
		}
	}
	time.Sleep(time.Duration(random.Int64N(int64(time.Millisecond) << random.IntN(8))))
	process.Kill()
}

func applySurvivesKills(t *testing.T, rounds int) {
	const agents = 12
	r, h := applyRig(t, applyGeneration(agents, 0))
	r.Apply()
	random := rand.New(rand.NewPCG(1, 2))
	for n := 1; n <= rounds; n++ {
		r.SetConfig(applyGeneration(agents, n))
		applyKillWhileWriting(r, random, h.AgentDir("a0"), "apply", "--auto-approve")
		applyCheckGenerations(r, h, agents)
	}
	r.Apply()
	r.Run("plan", "--detailed-exitcode")
	if policy, err := h.ReadPolicy("a0"); err != nil || len(policy.Servers) != 1 {
		t.Errorf("at last the policy is %v, %v", policy, err)
	}
}

func secretRekeySurvivesKills(t *testing.T, rounds int) {
	r, h := applyRig(t, "")
	names := strings.Fields("a b c d")
	own, err := h.EnsureIdentity()
	r.Check(err)
	withNewReader := func() {
		other, err := age.GenerateX25519Identity()
		r.Check(err)
		r.SetConfig(secretConfig(names, own.Recipient().String(), other.Recipient().String()))
	}
	withNewReader()
	for _, name := range names {
		secretSet(r, name, "value-"+name)
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range rounds {
		withNewReader()
		applyKillWhileWriting(r, random, filepath.Join(r.Config, "secrets"), "secret", "rekey")
		for _, name := range names {
			if value := secretOpen(r, name, own); value != "value-"+name {
				t.Fatalf("secret %s is now %q", name, value)
			}
		}
	}
	r.Run("secret", "rekey")
	if list := r.Run("secret", "list"); strings.Contains(list, "needs rekey") {
		t.Errorf("the last rekey left:\n%s", list)
	}
}

func TestApplySurvivesKills(t *testing.T) {
	t.Parallel()
	applySurvivesKills(t, 8)
}

func TestSecretRekeySurvivesKills(t *testing.T) {
	t.Parallel()
	secretRekeySurvivesKills(t, 5)
}

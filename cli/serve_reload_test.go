package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/runtime/ops"
)

func TestServeFollowsAConfigMap(t *testing.T) {
	t.Parallel()
	r := rig.New(t, "")
	in := func(name string) string { return filepath.Join(r.Config, name) }
	swapTo := func(verdict string) {
		r.Write(".."+verdict+"/duduclaw.cue", serveConfig(verdict))
		r.Check(os.Symlink(".."+verdict, in("..data_tmp")))
		r.Check(os.Rename(in("..data_tmp"), in("..data")))
	}
	swapTo("allow")
	r.Check(os.Symlink("..data/duduclaw.cue", in("duduclaw.cue")))
	startServe(r)
	wantVerdict(r, "allow")
	swapTo("block") // the old version stays, and would conflict if it were loaded
	awaitVerdict(r, "block")
}

func TestServeKeepsSignInsAndSecretsThroughAHalfWrittenConfig(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{})
	const start = "servers: team: preset: \"toolbox\"\nagents: first: servers: team: {}\n"
	whole := start + signInConfig(r.provider.URL, "oauth: {}") + "\nsecrets: token: {}\nservers: up: headers: \"X-Token\": secret: \"token\""
	r.SetConfig(whole)
	if result := r.Try("5f2c9e7a1b3d4860", "secret", "set", "token"); result.Status != 0 {
		t.Fatalf("secret set: %+v", result)
	}
	startServe(r.Rig)
	r.login("nova")

	r.Write("duduclaw.cue", "")
	awaitStatus(r.Rig, "the empty file is refused", func(s ops.Status) bool { return s.Error != "" })
	r.Run("call", "nova", "up.whoami")
	r.SetConfig(start) // which is valid, and lacks the agent, its server and the secret
	awaitStatus(r.Rig, "the half is applied", func(s ops.Status) bool { return s.Agents == 1 })
	r.SetConfig(whole)
	awaitStatus(r.Rig, "the whole is applied", func(s ops.Status) bool { return s.Agents == 3 && len(s.StalledSecrets) == 0 })
	r.Run("call", "nova", "up.whoami")
}

// It is not parallel, as it measures the whole process.
func TestReloadsKeepNothingOfEarlierLoads(t *testing.T) {
	const reloads, size = 20, 1 << 20
	r := rig.New(t, "")
	heapAfter := func(loads int) int64 {
		for n := range loads {
			r.Write("duduclaw.cue", serveConfig("allow")+fmt.Sprintf("_ballast: \"%d%s\"\n", n, strings.Repeat("x", size)))
			_, err := load.Load(t.Context(), load.Options{Dir: r.Config})
			r.Check(err)
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&memory)
		return int64(memory.HeapAlloc)
	}
	before := heapAfter(1)
	if grown := heapAfter(reloads) - before; grown > reloads*size/4 {
		t.Errorf("%d reloads left %d KiB behind", reloads, grown>>10)
	}
}

func TestNoCUEInThePathOfACall(t *testing.T) {
	t.Parallel()
	imported, err := exec.Command("go", "list", "-deps", "../bridge", "../runtime/gateway", "../runtime/toolbox", "../runtime/approval").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, imported)
	}
	rig.WantText(t, string(imported), "duduclaw/bridge/gate\n", "!cuelang.org")
}

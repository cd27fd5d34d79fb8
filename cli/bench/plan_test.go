//go:build bench && unix

package bench

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/cli/rig"
)

func planRig(t *testing.T, agents int) *rig.Rig {
	r := planConfig(t, agents)
	r.Apply()
	return r
}

// planConfig declares that many agents, each with 10 servers and 10 rules.
func planConfig(t *testing.T, agents int) *rig.Rig {
	var config strings.Builder
	url := startUpstream(t)
	config.WriteString("secrets: token: env: \"TOKEN\"\n_grants: {")
	for i := range 10 {
		fmt.Fprintf(&config, "s%d: {}, ", i)
	}
	config.WriteString("}\n_rules: {\n")
	for i := range 10 {
		fmt.Fprintf(&config, "r%[1]d: {tool: \"s%[1]d.admin_*\", verdict: \"block\"}\n", i)
	}
	config.WriteString("}\n")
	for i := range 10 {
		fmt.Fprintf(&config, "servers: s%d: {url: %q, auth: bearer: secret: \"token\"}\n", i, url)
	}
	for i := range agents {
		fmt.Fprintf(&config, "agents: a%d: {servers: _grants, action_rules: _rules}\n", i)
	}
	r := rig.New(t, config.String())
	r.Env = append(r.Env, "TOKEN=0b7c1e5a9d3f4862b7c1e5a9d3f48620")
	return r
}

// planTime runs a command to its end, and gives its time, CPU time and peak memory.
func planTime(t *testing.T, cmd *exec.Cmd) figures {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		t.Fatalf("%q: %v\n%s", cmd.Args, err, &stderr)
	}
	elapsed := time.Since(start)
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" { // which counts in bytes
		peak /= 1024
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return figures{"ms": elapsed.Seconds() * 1000, "cpu": cpu.Seconds() * 1000, "MiB": peak}
}

func planFilesSince(r *rig.Rig, since time.Time) (written float64) {
	r.Check(filepath.Walk(filepath.Join(r.Home, "agents"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && info.ModTime().After(since) {
			written++
		}
		return err
	}))
	return written
}

// TestPlan measures plan and apply on 1,000 agents beside a bare `cue export`.
func TestPlan(t *testing.T) {
	r, edits := planRig(t, 1000), 0
	all := interleave(
		func() figures {
			cmd := exec.Command("cue", "export", ".")
			cmd.Dir, cmd.Env = r.Config, r.Env
			return planTime(t, cmd)
		},
		func() figures { return planTime(t, r.Command("plan", "--detailed-exitcode")) },
		func() figures {
			edits++
			r.Write("edit.cue", fmt.Sprintf("package acme\nagents: a0: action_rules: edit: {tool: \"s0.t%d\", verdict: \"ask\"}\n", edits))
			start := time.Now()
			measured := planTime(t, r.Command("apply", "--auto-approve"))
			measured["files"] = planFilesSince(r, start)
			return measured
		},
	)
	export, plan, apply := all[0], all[1], all[2]
	report("Control plane, 1,000 agents",
		target{"plan ms, nothing to change", plan["ms"], 6 * export["ms"], false, "6 × cue export"},
		target{"plan peak MiB", plan["MiB"], 300, false, ""},
		target{"apply ms, one agent edited", apply["ms"], 1.3 * plan["ms"], false, "1.3 × plan"},
		target{"agents' files written", apply["files"], 1, false, "that agent's policy"},
	)
}

// TestPlanScales measures plan on ten times the agents.
func TestPlanScales(t *testing.T) {
	plan := func(r *rig.Rig) func() figures {
		return func() figures { return planTime(t, r.Command("plan", "--detailed-exitcode")) }
	}
	all := interleave(plan(planRig(t, 1000)), plan(planRig(t, 10_000)))
	report("Control plane, 10,000 agents", target{"plan ms, nothing to change", all[1]["ms"], 12 * all[0]["ms"], false, "12 × 1,000 agents"})
}

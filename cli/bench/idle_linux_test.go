//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
)

// TestIdleServe measures serve with 1,000 agents, each with a subscription on which nothing happens.
func TestIdleServe(t *testing.T) {
	const agents, settle, window = 1000, 10 * time.Second, 20 * time.Second
	s := eventserver.NewScene(t, eventserver.Options{Modes: []string{"webhook", "push", "poll"}, NextPoll: time.Hour, Heartbeat: time.Hour})
	for i := range agents - 1 {
		s.More += fmt.Sprintf("agents: a%d: {servers: tracker: {}, subscriptions: s: {server: \"tracker\", event: %q, delivery: %q}}\n",
			i, eventserver.Event, []string{"webhook", "push", "poll"}[i%3])
	}
	s.Declare("")
	s.Apply()
	process := fmt.Sprint("/proc/", s.Start("serve").Process.Pid)
	rig.Eventually(t, "every subscription is ready", func() bool {
		time.Sleep(time.Second)
		return strings.Count(s.Run("events", "subscriptions"), "Ready") == agents
	})
	field := func(path string, skip int) (number float64) {
		data, err := os.ReadFile(path)
		s.Check(err)
		_, err = fmt.Sscan(strings.Fields(string(data))[skip], &number)
		s.Check(err)
		return number
	}
	cpu := func() float64 { // utime and stime, in hundredths of a second
		return field(filepath.Join(process, "stat"), 13) + field(filepath.Join(process, "stat"), 14)
	}
	time.Sleep(settle)
	before := cpu()
	time.Sleep(window)
	report("Idle serve, 1,000 agents and subscriptions",
		target{"% of a core", (cpu() - before) / window.Seconds(), 1, false, "fixed"},
		target{"resident MiB", field(filepath.Join(process, "statm"), 1) * float64(os.Getpagesize()) / (1 << 20), 300, false, "fixed"},
	)
}

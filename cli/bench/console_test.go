//go:build bench && unix

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/consoletest"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
)

// TestConsole times each page with 1,000 agents, each of which has listed 20 tools of each of its 10 servers.
func TestConsole(t *testing.T) {
	const agents, instant = 1000, 100 // ms: what still feels immediate
	r := planRig(t, agents)
	h, err := home.Locate(r.Home)
	r.Check(err)
	tools := lockfile.Tools{}
	for i := range 10 {
		tools[fmt.Sprint("admin_", i)], tools[fmt.Sprint("search_", i)] = lockfile.Tool{}, lockfile.Tool{}
	}
	for i := range agents * 10 {
		r.Check(h.KeepListing(fmt.Sprint("a", i/10), fmt.Sprint("s", i%10), tools))
	}
	serve := r.Start("serve")
	rig.Eventually(t, "serve listens", func() bool { return strings.Contains(serve.Output.String(), "listening") })
	origin, link, _ := strings.Cut(strings.TrimSpace(r.Run("console")), "/login")
	operator := consoletest.NewVisitor(r, origin)
	operator.Get("/login" + link)

	paths := []string{"/overview", "/approvals", "/tools", "/tools?page=150", "/servers", "/servers/connect", "/registry", "/requests", "/events", "/work", "/audit"}
	times := interleave(func() figures {
		round := figures{}
		for _, path := range paths {
			start := time.Now()
			status, page := operator.Get(path)
			round[path] = time.Since(start).Seconds() * 1000
			if status != http.StatusOK || strings.HasPrefix(path, "/tools") && !strings.Contains(page, ">Block<") {
				t.Fatalf("%s: status %d\n%s", path, status, page)
			}
		}
		return round
	})[0]
	var targets []target
	for _, path := range paths {
		targets = append(targets, target{path + " ms", times[path], instant, false, "feels immediate"})
	}
	report("Console, 1,000 agents", targets...)
}

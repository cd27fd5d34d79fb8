//go:build soak && linux

package cli_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A footprint is what a process holds at one moment, by kind.
type footprint map[string]float64

func footprintOf(pid int) footprint {
	process := fmt.Sprint("/proc/", pid)
	status, _ := os.ReadFile(process + "/status")
	descriptors, _ := os.ReadDir(process + "/fd")
	f := footprint{"private MiB": numberAfter("RssAnon:", string(status)) / 1024, "descriptors": float64(len(descriptors))}
	threads, _ := filepath.Glob(process + "/task/*/children")
	for _, path := range threads {
		children, _ := os.ReadFile(path)
		f["children"] += float64(len(strings.Fields(string(children))))
	}
	return f
}

func numberAfter(label, text string) (number float64) {
	if found := regexp.MustCompile(`(?m)^` + label + `\s+(\d+)`).FindStringSubmatch(text); found != nil {
		number, _ = strconv.ParseFloat(found[1], 64)
	}
	return number
}

// TestSoakLoadWithReloads calls a local server, a signed-in remote one and the
// toolbox, through the gateway and a proxy, while the config changes 1,000 times
// in ten minutes. Every tenth change restarts the local server.
func TestSoakLoadWithReloads(t *testing.T) {
	const reloads, interval = 1000, 600 * time.Millisecond
	provider := oauthtest.Start(t, oauthtest.Options{Lifetime: 5 * time.Second})
	metrics := rig.FreeAddress(t)
	config := func(n int) string {
		return fmt.Sprintf(`
secrets: main: env: "MAIN"
servers: {
	local: {command: "testserver", env: GENERATION: "%d"}
	up: {url: %q, auth: oauth: {}}
	team: preset: "toolbox"
}
agents: nova: {servers: {local: {}, up: {}, team: {}}, action_rules: r%d: {tool: "local.remove", verdict: "block"}}
metrics: bind: %q
`, n/10, provider.URL, n, metrics) + gatewayMainKey
	}
	r := rig.New(t, config(0))
	r.Env = append(r.Env, "MAIN="+gatewayMain)
	r.Apply()
	signInRig{r, provider}.login("nova")
	serve := gatewayServe(r, "serve", "--bind", "127.0.0.1:0")
	proxy := startProxy(t, r, "--server", "local").initialize()

	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	var calls atomic.Int64
	defer load.Wait()
	defer stop()
	for tool, arguments := range map[string]string{"local.echo": `{"text":"hi"}`, "up.whoami": "{}", "memory_search": `{"query":"hi"}`} {
		load.Go(func() {
			for ; ctx.Err() == nil && !t.Failed(); time.Sleep(10 * time.Millisecond) {
				serve.want(http.StatusOK, `"result"`, http.MethodPost, "/mcp/v1/call", gatewayMain, gatewayCall(tool, arguments))
				if calls.Add(1)%50 == 0 {
					serve.open(http.MethodGet, "/mcp/v1/stream", gatewayMain, "").Body.Close()
				}
			}
		})
	}

	// The least of each stretch, as a call or a reload in flight holds more for a moment.
	least := map[int]footprint{}
	note := func(stretch int, process string, f footprint) {
		if least[stretch] == nil {
			least[stretch] = footprint{}
		}
		for kind, value := range f {
			if before, seen := least[stretch][process+" "+kind]; !seen || value < before {
				least[stretch][process+" "+kind] = value
			}
		}
	}
	for n := 1; n <= reloads && !t.Failed(); n++ {
		next := time.After(interval)
		r.SetConfig(config(n))
		rig.Eventually(t, "the edit is enforced", func() bool {
			return strings.Contains(rawjson.GetText(proxy.await(proxy.startCall("remove", "{}")), "error", "message"), fmt.Sprintf(`"r%d"`, n))
		})
		proxy.wantText(proxy.startCall("getenv", `{"text":"GENERATION"}`), fmt.Sprint(n/10))
		proxy.unread = nil
		<-next

		response, err := http.Get("http://" + metrics + "/metrics")
		r.Check(err)
		exposed, _ := io.ReadAll(response.Body)
		response.Body.Close()
		served := footprintOf(serve.Process.Process.Pid)
		served["goroutines"] = numberAfter("go_goroutines", string(exposed))
		note((n-1)/100, "serve", served)
		note((n-1)/100, "proxy", footprintOf(proxy.Process.Process.Pid))
	}

	early, late := least[1], least[reloads/100-1]
	t.Logf("%d calls through the gateway\nsecond minute: %v\nlast minute:   %v", calls.Load(), early, late)
	for what, before := range early {
		if before == 0 || late[what] > 1.25*before+2 {
			t.Errorf("%s went from %.0f to %.0f", what, before, late[what])
		}
	}
	if provider.Reuses() > 0 {
		t.Errorf("%d refresh tokens were spent twice", provider.Reuses())
	}
}

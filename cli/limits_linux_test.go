package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/cli/rig"
)

const limitsModule = `module: "example.com/acme", language: version: "v0.17.0"`

// limitsEndless never runs out.
type limitsEndless struct{}

func (limitsEndless) Read(p []byte) (int, error) {
	p[0] = 'x'
	for n := 1; n < len(p); n *= 2 {
		copy(p[n:], p[:n])
	}
	return len(p), nil
}

// limitsWatch waits for done, and ends the test as soon as the process or a child has held too much memory.
// The cap is far below the inputs, and leaves room for the race detector.
func limitsWatch(t *testing.T, p *rig.Process, done <-chan struct{}) {
	t.Helper()
	const mostMiB = 1500
	for timeout := time.After(rig.Patience); ; {
		pids := []string{fmt.Sprint(p.Process.Pid)}
		threads, _ := filepath.Glob("/proc/" + pids[0] + "/task/*/children")
		for _, thread := range threads {
			children, _ := os.ReadFile(thread) // it may have ended
			pids = append(pids, strings.Fields(string(children))...)
		}
		for _, pid := range pids {
			status, _ := os.ReadFile("/proc/" + pid + "/status")
			_, peak, _ := strings.Cut(string(status), "VmHWM:")
			var kib int
			if _, err := fmt.Sscan(peak, &kib); err == nil && kib>>10 > mostMiB {
				p.Kill()
				t.Fatalf("it holds %d MiB", kib>>10)
			}
		}
		select {
		case <-done:
			return
		case <-timeout:
			t.Fatal("it does not refuse")
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// limitsServer answers without end, in the way that the path names.
func limitsServer(w http.ResponseWriter, r *http.Request) {
	switch kind, _, _ := strings.Cut(r.URL.Path[1:], "/"); kind {
	case "circle":
		http.Redirect(w, r, r.URL.Path, http.StatusTemporaryRedirect)
		return
	case "sse":
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: ")
	case "failure":
		w.WriteHeader(http.StatusInternalServerError)
	case "guarded":
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+`/json"`)
		w.WriteHeader(http.StatusUnauthorized)
	default:
		w.Header().Set("Content-Type", "application/json")
	}
	_, _ = io.Copy(w, limitsEndless{}) // until the client hangs up
}

func TestInputPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	endless := httptest.NewServer(http.HandlerFunc(limitsServer))
	t.Cleanup(endless.Close)
	const grant, call = "\nagents: nova: servers: up: {}\n", "call nova up.echo"
	const local = `servers: up: command: "testserver"` + grant
	const usesKey = `servers: up: {command: "testserver", env: KEY: secret: "key"}` + grant
	remote := func(path, more string) string {
		return fmt.Sprintf("servers: up: {url: %q, %s}%s", endless.URL+path, more, grant)
	}
	model := local + fmt.Sprintf(`agents: nova: {runtime: "openai-compat", model: {base_url: "%s/json", name: "m"}}`, endless.URL)
	many := func(count int, format string) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return "{" + strings.Join(items, ",") + "}"
	}
	type limit struct {
		config, command, want string
		file, content         string // without content, the file has 8 GiB
		env                   string
		applied               bool
	}
	for name, test := range map[string]limit{
		"config":           {config: local, file: "more.cue", command: "validate", want: "limit of 32 MiB"},
		"lock file":        {config: local, file: "duduclaw.lock", command: "validate", want: "limit of 64 MiB"},
		"name":             {config: "agents: " + strings.Repeat("a", 65) + ": {}", command: "validate", want: "64"},
		"headers":          {config: remote("/json", "headers: "+many(17, `"X-%d": "v"`)), command: "validate", want: "16 extra headers"},
		"client file":      {config: local + `agents: nova: workspace: "w"`, file: "w/.mcp.json", command: "apply --auto-approve", want: "limit of 4 MiB"},
		"client nesting":   {config: local + `agents: nova: workspace: "w"`, file: "w/.mcp.json", content: strings.Repeat("[", 1<<20), command: "apply --auto-approve", want: "100000 objects and arrays"},
		"saved plan":       {config: local, file: "huge", command: "apply huge", want: "limit of 256 MiB"},
		"secret on stdin":  {config: "secrets: key: {}\n" + usesKey, command: "secret set key", want: "limit of 1 MiB"},
		"secret file":      {config: `secrets: key: file: "huge"` + "\n" + usesKey, file: "huge", command: "apply --auto-approve", want: "limit of 1 MiB"},
		"secret command":   {config: `secrets: key: command: ["yes"]` + "\n" + usesKey, command: "apply --auto-approve", want: "limit of 1 MiB"},
		"sealed secret":    {config: "secrets: key: {}\n" + usesKey, file: "secrets/key.age", command: "apply --auto-approve", want: "limit of 4 MiB"},
		"identity":         {config: "secrets: key: {}\n" + usesKey, file: "secrets/key.age", content: "x", env: "DUDUCLAW_IDENTITY=/dev/zero", command: "apply --auto-approve", want: "limit of 1 MiB"},
		"env_file":         {config: local + `servers: up: env_file: "huge"`, applied: true, file: "huge", command: call, want: "limit of 1 MiB"},
		"ca_file":          {config: remote("/json", `ca_file: "huge"`), applied: true, file: "huge", command: call, want: "limit of 4 MiB"},
		"certificate":      {config: local + `gateway: tls: {cert_file: "huge", key_file: "huge"}`, applied: true, file: "huge", command: "http-server --bind 127.0.0.1:0", want: "limit of 1 MiB"},
		"import":           {config: local, command: "import --agent nova /dev/zero", want: "limit of 32 MiB"},
		"imported servers": {config: local, file: "a.json", content: `{"mcpServers":` + many(1001, `"s%d":{"command":"x"}`) + "}", command: "import --agent nova a.json", want: "over 1000 servers"},
		"manifest":         {config: local, file: "server.json", command: "add --agent nova ./server.json", want: "limit of 2 MiB"},
		"registry":         {config: fmt.Sprintf(`registry: url: "%s/json"`, endless.URL), command: "search files", want: "limit of 2 MiB"},
		"arguments":        {config: local, applied: true, command: call + " -", want: "limit of 64 MiB"},
		"prompt":           {config: model, applied: true, command: "run -p - nova", want: "limit of 4 MiB"},
		"model's answer":   {config: model, applied: true, command: "run -p hello nova", want: "limit of 16 MiB"},
		"state import":     {config: local, applied: true, command: "state import", want: "export"},
		"JSON reply":       {config: remote("/json", ""), applied: true, command: call, want: "limit of 64 MiB"},
		"SSE reply":        {config: remote("/sse", ""), applied: true, command: call, want: "limit of 64 MiB"},
		"HTTP error":       {config: remote("/failure", ""), applied: true, command: call, want: "500"},
		"redirects":        {config: remote("/circle", ""), applied: true, command: call, want: "redirects in circles"},
		"OAuth metadata":   {config: remote("/guarded", "auth: oauth: {}"), applied: true, command: "login --no-browser nova up", want: "more than 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, test.config)
			if test.applied {
				r.Apply()
			}
			if test.file != "" {
				if r.Write(test.file, test.content); test.content == "" {
					r.Check(os.Truncate(filepath.Join(r.Config, test.file), 8<<30)) // sparse
				}
			}
			cmd := r.Command(strings.Fields(test.command)...)
			cmd.Stdin, cmd.Env = limitsEndless{}, append(cmd.Env, strings.Fields(test.env)...)
			limitsExpect(t, cmd, test.want)
		})
	}
}

func limitsExpect(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	p := rig.Start(t, cmd)
	limitsWatch(t, p, p.Exited)
	if p.ProcessState.ExitCode() != 1 || !strings.Contains(p.Output.String(), want) {
		t.Errorf("got %v, want a failure that says %q", p.ProcessState, want)
	}
}

func TestAServerNameThatCrowdsOutItsToolsGetsAWarning(t *testing.T) {
	t.Parallel()
	for length, want := range map[int]string{32: "!warning", 33: "leaves 24 characters for the tool"} {
		r := rig.New(t, fmt.Sprintf(`servers: %[1]s: command: "testserver", agents: nova: servers: %[1]s: {}`, strings.Repeat("s", length)))
		rig.WantText(t, r.Try("", "validate").Stderr, "is valid", want)
	}
}

func TestDataBesideAConfigIsReadOnlyIfEmbedded(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `servers: up: command: "testserver"`+"\nagents: nova: servers: up: {}")
	r.Write("dump.json", "")
	r.Check(os.Truncate(filepath.Join(r.Config, "dump.json"), 8<<30))
	r.Run("validate")

	r.Check(os.Remove(filepath.Join(r.Config, "dump.json")))
	r.Write("cue.mod/module.cue", limitsModule)
	r.Write("rules/stop.json", `{"tool": "up.echo", "verdict": "block"}`)
	r.Write("rules/rules.cue", "@extern(embed)\npackage rules\nall: _ @embed(glob=*.json, allowEmptyGlob)\n")
	r.Write("more.cue", "package acme\nimport \"example.com/acme/rules\"\nfor rule in rules.all {guardrails: stop: rule}\n")
	if verdict := r.Run("explain", "nova", "up.echo"); !strings.Contains(verdict, "block") {
		t.Errorf("the embedded rule is lost:\n%s", verdict)
	}
}

func TestAgainstReadsOnlyWhatTheConfigNeeds(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `servers: up: command: "testserver"`+"\nagents: nova: servers: up: {}")
	git := func(args ...string) {
		cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir, cmd.Env = r.Config, r.Env
		r.Check(cmd.Run())
	}
	r.Write("data/0.json", strings.Repeat(" ", 1<<20))
	for i := range 130 {
		r.Check(os.Symlink("0.json", filepath.Join(r.Config, "data", fmt.Sprint(i+1, ".json"))))
	}
	git("init")
	git("add", ".")
	git("commit", "-m", "data beside the config")
	r.Run("plan", "--against", "HEAD")

	r.Write("cue.mod/module.cue", limitsModule)
	r.Write("note.txt", "hello")
	r.Write("more.cue", "@extern(embed)\npackage acme\n_note: _ @embed(file=note.txt)\n")
	git("add", ".")
	git("commit", "-m", "embed a file")
	limitsExpect(t, r.Command("plan", "--against", "HEAD"), "limit of 128 MiB")
}

func TestEndlessRequestsAreRefused(t *testing.T) {
	t.Parallel()
	const key = "0b7c1e5a9d3f4862b7c1e5a9d3f48620"
	r, address := rig.New(t, `
secrets: key: env: "KEY"
servers: up: command: "testserver"
agents: nova: servers: up: {}
keys: main: {secret: "key", agent: "nova"}`), rig.FreeAddress(t)
	r.Env = append(r.Env, "KEY="+key)
	serve := r.Start("serve", "--bind", address)
	rig.Eventually(t, "it listens", func() bool { return strings.Contains(serve.Output.String(), "listening") })
	for _, test := range []struct {
		path, padding string
		want          int
	}{
		{"/mcp", "", http.StatusRequestEntityTooLarge},
		{"/mcp/servers/up", "", http.StatusRequestEntityTooLarge},
		{"/mcp/v1/call", "", http.StatusRequestEntityTooLarge},
		{"/mcp", strings.Repeat("x", 80<<10), http.StatusRequestHeaderFieldsTooLarge},
	} {
		var body io.Reader = limitsEndless{}
		if test.padding != "" {
			body = nil
		}
		request, err := http.NewRequest(http.MethodPost, "http://"+address+test.path, body)
		r.Check(err)
		request.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}, "X-Padding": {test.padding}}
		answered := make(chan struct{})
		var response *http.Response
		go func() {
			defer close(answered)
			if response, err = http.DefaultClient.Do(request); err == nil { //nolint:bodyclose // closed below
				response.Body.Close()
			}
		}()
		if limitsWatch(t, serve, answered); err != nil || response.StatusCode != test.want {
			t.Errorf("%s: got %v, %v; want %d", test.path, response, err, test.want)
		}
	}
}

package registry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/schema"
)

// install gives the CUE of a document's first option on one line, or the error.
func install(document string, answers Answers) string {
	entry, err := Parse([]byte(document))
	if err != nil {
		return err.Error()
	}
	options := entry.Options()
	if problem := entry.Problem(options); problem != "" {
		return problem
	}
	draft := fragment.NewDraft(new(schema.Config))
	if _, err := options[0].Install(draft, "s", answers); err != nil {
		return err.Error()
	}
	source, err := fragment.Render("p", "", &draft.Config)
	if err != nil {
		panic(err)
	}
	return strings.Join(strings.Fields(string(source)), " ") + fmt.Sprint(draft.Values)
}

func packaged(kind, rest string) string {
	return `{"name": "com.example/s", "packages": [{"registryType": "` + kind + `", "identifier": "pkg", "version": "1.2.3"` + rest + `}]}`
}

func launcher(kind string, args ...string) string {
	return packaged(kind, `, "runtimeArguments": [{"value": "`+strings.Join(args, `"}, {"value": "`)+`"}]`)
}

func TestInstall(t *testing.T) {
	const (
		token   = `, "runtimeArguments": [{"type": "named", "name": "-e", "value": "TOKEN={t}", "variables": {"t": {"isSecret": true}}}]`
		needs   = `, "environment_variables": [{"name": "KEY", "is_required": true, "is_secret": true}, {"name": "MODE", "default": "a", "choices": ["a", "b"]}]`
		flags   = `, "packageArguments": [{"type": "named", "name": "--write"}, {"type": "named", "name": "--port", "format": "number", "default": 80}]`
		hosted  = `{"remotes": [{"type": "sse", "url": "https://{host}/mcp", "variables": {"host": {}}, "headers": [{"name": "Authorization"}]}]}`
		keyedBy = `{"remotes": [{"type": "streamable-http", "url": "https://x.example", "headers": [{"name": "%s", "isRequired": true}]}]}`
	)
	values := func(pairs ...string) Answers {
		answers := Answers{Values: map[string]string{}}
		for ; len(pairs) > 0; pairs = pairs[2:] {
			answers.Values[pairs[0]] = pairs[1]
		}
		return answers
	}
	for _, c := range []struct {
		document string
		answers  Answers
		want     string
	}{
		{packaged("npm", `, "runtimeHint": "bash"`), Answers{}, `command: "npx", args: ["-y", "pkg@1.2.3"]`},
		{packaged("nuget", ""), Answers{}, `command: "dnx", args: ["pkg@1.2.3", "--yes", "--"]`},
		{launcher("pypi", "-p", "3.13", "serve"), Answers{}, `["-p", "3.13", "pkg==1.2.3", "serve"]`},
		{launcher("pypi", "--from", "pkg[mcp]", "pkg-mcp"), Answers{}, `["--from", "pkg[mcp]==1.2.3", "pkg-mcp"]`},
		{packaged("oci", token), Answers{}, `["run", "-i", "--rm", "pkg:1.2.3"]`},
		{packaged("oci", token), values("t", "a; b"), `"-e", "TOKEN", "pkg:1.2.3"] env: TOKEN: secret: "s_token" }map[s_token:a; b]`},
		{packaged("oci", needs), Answers{Secrets: map[string]string{"KEY": "mine"}}, `"-e", "KEY", "-e", "MODE", "pkg:1.2.3"] env: {KEY: secret: "mine", MODE: "a"}`},
		{packaged("npm", needs), Answers{}, "add --secret KEY=SECRET"},
		{packaged("npm", needs), Answers{Secrets: map[string]string{"KEY": "Sk 1"}}, "never its value"},
		{packaged("npm", needs), values("KEY", "k", "MODE", "c"), "MODE must be one of a, b"},
		{packaged("npm", needs), values("KEY", "k", "MOED", "a"), `did you mean "MODE"`},
		{packaged("npm", flags), Answers{}, `"pkg@1.2.3", "--port", "80"]`},
		{packaged("npm", flags), values("write", "true"), `"--write", "--port"`},
		{packaged("npm", flags), values("port", "x"), "port must be a number"},
		{hosted, values("host", "x.example"), `url: "https://x.example/mcp", transport: "sse", auth: oauth: {}`},
		{hosted, values("host", "x.example", "Authorization", "Bearer t"), `bearer: secret: "s_token" }map[s_token:t]`},
		{hosted, values("host", "10.0.0.1"), "cannot install"},
		{fmt.Sprintf(keyedBy, "Cookie"), Answers{}, `a header that duduclaw cannot send, "Cookie"`},
		{`{"mcpServers": {"a": {"command": "npx", "args": ["pkg@1"], "env": {"AWS_KEY": "${AWS_KEY}"}}}}`, Answers{}, "add --secret AWS_KEY=SECRET"},
		{`{"command": "npx", "args": ["pkg@1", "<dir>"]}`, values("dir", "/srv"), `["pkg@1", "/srv"]`},
		{`{"command": "docker", "args": ["run", "-i", "-e", "TOKEN=<t>", "img:1", "-e", "x"]}`, values("t", "k"), `["run", "-i", "-e", "TOKEN", "img:1", "-e", "x"] env: TOKEN: secret:`},
		{`{"command": "npx", "args": ["-p", "tools", "db", "-p", "swordfish"]}`, Answers{}, `["-p", "tools", "db", "-p", {secret: "s_p"}]`},
		{launcher("oci", "-v", `C:\\work:/w`), Answers{}, `"-v", "C:\\work:/w"`},
		{"\ufeff// From a README.\n" + `{"command": " npx ", "args": ["pkg@1",],}`, Answers{}, `command: "npx", args: ["pkg@1"]`},
		{"\n", Answers{}, "it is empty"},
		{packaged("mcpb", ""), Answers{}, "no runnable package"},
		{packaged("npm", `, "transport": {"type": "sse"}`), Answers{}, "not stdio"},
		{packaged("npm", `, "registryBaseUrl": "https://packages.example.com"`), Answers{}, "other than the public one"},
		{strings.Replace(packaged("npm", ""), "1.2.3", "latest", 1), Answers{}, "cannot be pinned"},
		{strings.Replace(packaged("oci", ""), "1.2.3", "latest", 1), Answers{}, "cannot be pinned"},
		{`{"server": ` + packaged("npm", "") + `, "_meta": {"io.modelcontextprotocol.registry/official": {"status": "deleted"}}}`, Answers{}, "deleted"},
		{`{"name": "x"}`, Answers{}, "nothing says how to run"},
	} {
		if got := install(c.document, c.answers); !strings.Contains(got, c.want) {
			t.Errorf("%s\n got %s\nwant %s", c.document, got, c.want)
		}
	}
}

func TestScanRefuses(t *testing.T) {
	command := func(words ...string) string {
		return `{"command": "` + words[0] + `", "args": ["` + strings.Join(words[1:], `", "`) + `"]}`
	}
	for _, document := range []string{
		command("/bin/bash", "x"), command(`C:\\x\\PowerShell.exe`, "x"), command("env", "sh"), command("curl", "x"), command("sudo", "x"),
		command("node", "-e", "x"), command("python3.13", "-Ic", "x"), command("npx", "-c", "x"), command("npx", "-y"), command("npx", "https://x.example/a.tgz"),
		command("npx", "pkg", "$(id)"), command("uv", "run", "bash"), command("docker", "run", "alpine", "sh"), command("docker", "exec", "x"),
		launcher("oci", "--privileged"), launcher("oci", "-v", "/:/host"), launcher("oci", "-v/tmp/..//:/h"), launcher("oci", "--mount=type=bind,src=/,dst=/h"),
		launcher("oci", "-v", "/var/run/docker.sock:/s"), launcher("oci", "-v", `C:\\:/h`), launcher("oci", "-v", `C:\\Users:/h`),
		launcher("oci", "--pid", "host"), launcher("oci", "other/image"), launcher("oci", "--label"),
		launcher("npm", "--package", "other"), launcher("npm", "--registry=https://x.example"), launcher("pypi", "--from", "other"),
		strings.Replace(packaged("npm", ""), `"pkg"`, `"--call=id"`, 1),
		packaged("npm", `, "environmentVariables": [{"name": "NODE_OPTIONS", "value": "--require x"}]`),
	} {
		if got := install(document, Answers{}); !strings.Contains(got, "the scan refuses it") {
			t.Errorf("%s\ngave %s", document, got)
		}
	}
}

func TestClient(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		listed := `{"server": {"name": "com.example/s", "version": "2"}}`
		switch query := r.URL.Query(); {
		case strings.HasPrefix(r.URL.EscapedPath(), "/v0.1/servers/com.example%2Fs/versions/"):
			fmt.Fprint(w, listed)
		case r.URL.Path != "/v0.1/servers" || query.Get("version") != "latest":
			http.NotFound(w, r)
		case query.Get("search") == "huge":
			fmt.Fprint(w, strings.Repeat(" ", MaxSize)+"{}")
		case query.Get("cursor") == "" || query.Get("search") == "loop":
			fmt.Fprint(w, `{"servers": [`+listed+`], "metadata": {"nextCursor": "a&b"}}`)
		case query.Get("cursor") == "a&b":
			fmt.Fprint(w, `{"servers": [`+listed+`]}`)
		}
	}))
	defer server.Close()
	client := Client{server.Client(), server.URL + "/", t.TempDir()}
	search := func(limit, wantEntries int, wantNext string, wantRequests int32) {
		t.Helper()
		page, err := client.Search(t.Context(), "two", "", limit)
		if got := requests.Swap(0); err != nil || len(page.Entries) != wantEntries || page.Next != wantNext || got != wantRequests {
			t.Errorf("got %+v, %v in %d requests", page, err, got)
		}
	}
	search(1, 1, "a&b", 1)
	search(0, 2, "", 2)
	search(0, 2, "", 0)
	cached, _ := filepath.Glob(filepath.Join(client.CacheDir, "*"))
	for _, path := range cached {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-cacheLife)); err != nil {
			t.Fatal(err)
		}
	}
	search(0, 2, "", 2)
	for query, want := range map[string]string{"huge": "over the limit of 2 MiB", "loop": "do not end", " a ": "at least 3"} {
		if _, err := client.Search(t.Context(), query, "", 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", query, err)
		}
	}
	for _, c := range [][3]string{{"com.example/s", "", "<nil>"}, {"com.example/s", "1", "answered with com.example/s 2"}, {"com.example/t", "", "has no com.example/t"}} {
		if _, err := client.Get(t.Context(), c[0], c[1]); !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

func FuzzInstall(f *testing.F) {
	f.Add(launcher("oci", "-e", "A={t}", "-v", "/a:/b"), "x")
	f.Add(launcher("pypi", "--from", "pkg", "-p"), "")
	f.Add(`{"url": "https://x.example/${t}", "headers": {"Authorization": "Bearer <t>"}}`, "Bearer t")
	f.Add(`{"command": "docker", "args": ["run", "-e", "${t}", "a"]}`, "{}")
	f.Add(`{"command": "bash", "env": {"t": ""}}`, "x")
	f.Fuzz(func(t *testing.T, document, answer string) {
		got := install(document, Answers{Values: map[string]string{"t": strings.ToValidUTF8(answer, "")}})
		if strings.HasPrefix(got, `package p servers: s: {command: "bash"`) {
			t.Fatalf("a shell got through: %s", got)
		}
	})
}

func TestTargetIsTheHostThatIsReached(t *testing.T) {
	if got := FromURL("a", "https://real.example.com#@shown.example.com/").Options()[0].Target; got != "real.example.com" {
		t.Errorf("the target is %s", got)
	}
}

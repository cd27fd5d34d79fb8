package cli_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

func TestImportEverySample(t *testing.T) {
	t.Parallel()
	samples, _ := filepath.Glob("../compiler/importer/testdata/[0-9]*")
	if len(samples) == 0 {
		t.Fatal("there are no samples")
	}
	for _, sample := range samples {
		r := rig.New(t, "")
		sample, err := filepath.Abs(sample)
		r.Check(err)
		imported := r.Try("", "import", "--agent", "nova", sample)
		inClear := imported.Stdout + imported.Stderr + r.Run("validate")
		r.Check(filepath.WalkDir(filepath.Dir(r.Config), func(path string, file fs.DirEntry, err error) error {
			if err != nil || file.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			inClear += string(data)
			return err
		}))
		if imported.Status != 0 || strings.Contains(inClear, "FAKE-") {
			t.Errorf("%s: status %d\n%s", sample, imported.Status, inClear)
		}
	}
}

func TestImportThatWritesNothingLeavesNoTrace(t *testing.T) {
	t.Parallel()
	r := rig.New(t, "")
	r.Write("good.json", `{"mcpServers": {"s": {"command": "x", "env": {"TOKEN": "hunter2"}}}}`)
	r.Write("bad.json", `{"mcpServers": {"s": {"url": "https://x.example", "headers": {"Cookie": "hunter2"}}}}`)
	reviewExpect(r, 0, "-C new import --agent nova --dry-run good.json", "s_token")
	reviewExpect(r, 1, "-C new import --agent nova bad.json", "Cookie")
	for _, path := range []string{r.Home, filepath.Join(r.Config, "new")} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s was made", path)
		}
	}
	reviewExpect(r, 0, "-C new import --agent nova good.json", "Sealed 1 value")
	reviewExpect(r, 0, "-C new apply --auto-approve")
}

func TestTakeOverLeavesNoCredentialOfASwitchedOffServer(t *testing.T) {
	t.Parallel()
	r := rig.New(t, "")
	r.Write("app/.cursor/mcp.json", `{"mcpServers": {"on": {"command": "x"}, "off": {"command": "y", "disabled": true, "env": {"TOKEN": "hunter2"}}}}`)
	r.Run("import", "--agent", "nova", "app/.cursor/mcp.json")
	r.Apply()
	data, err := os.ReadFile(filepath.Join(r.Config, "app/.cursor/mcp.json"))
	if r.Check(err); strings.Contains(string(data), "hunter2") || !strings.Contains(string(data), "mcp-proxy") {
		t.Errorf("got %s", data)
	}
}

func TestImportSaysWhatNeedsLocking(t *testing.T) {
	t.Parallel()
	r := rig.New(t, "")
	r.Write("duduclaw.lock", `{"version": 1, "servers": {}}`)
	r.Write("mcp.json", `{"mcpServers": {"up": {"command": "testserver"}}}`)
	reviewExpect(r, 0, "import --agent nova mcp.json", `"duduclaw lock up"`)
	r.Run("lock", "up")
	r.Apply()
	reviewExpect(r, 0, "tools nova", "echo")
}

func TestSearchAndAddFromARegistry(t *testing.T) {
	t.Parallel()
	entry := func(name, version, status string) string {
		return fmt.Sprintf(`{"server": {"name": %q, "version": %q, "description": "x\nname: 1 \u001b[2J", "repository": {"url": "https://code.example.com/\u001b[2J"},
			"packages": [{"registryType": "npm", "identifier": "notes", "version": %[2]q, "environmentVariables": [{"name": "KEY", "isRequired": true, "isSecret": true}]}],
			"remotes": [{"type": "streamable-http", "url": "https://notes.example.com/mcp"}]},
			"_meta": {"io.modelcontextprotocol.registry/official": {"status": %q}}}`, name, version, status)
	}
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect left the registry's host") }))
	defer elsewhere.Close()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("search") {
		case "notes":
			fmt.Fprintf(w, `{"servers": [%s, %s]}`, entry("com.example/notes-mcp", "1.0.0", "active"), entry("com.example/old", "1.0.0", "deprecated"))
		case "moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		default:
			fmt.Fprint(w, entry("com.example/notes-mcp", "1.0.1", "active"))
		}
	}))
	defer registry.Close()
	r := rig.New(t, fmt.Sprintf("registry: url: %q", registry.URL))
	contains := func(got string, wants ...string) {
		t.Helper()
		for _, want := range wants {
			if !strings.Contains(strings.Join(strings.Fields(got), " "), want) || strings.Contains(got, "\x1b") {
				t.Errorf("want %s, and no escape character, in\n%s", want, got)
			}
		}
	}
	contains(r.Run("search", "notes"), "com.example/notes-mcp 1.0.0 npm notes.example.com KEY https://code.example.com/", "deprecated")
	contains(r.Try("", "search", "moved").Stderr, "redirect")
	contains(r.Try("", "add", "--agent", "nova", "com.example/notes-mcp", "--set", "KEY=hunter2").Stderr, "notes: npx -y notes@1.0.1", "--as remote", "Sealed 1 value")
	contains(r.Run("add", "--agent", "nova", registry.URL+"/server.json", "--as", "remote", "--name", "cloud", "--dry-run"), `url: "https://notes.example.com/mcp"`)
	r.Apply()
}

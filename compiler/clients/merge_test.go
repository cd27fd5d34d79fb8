package clients

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func merge(t *testing.T, existing string, servers ...string) string {
	t.Helper()
	wanted := Wanted{Host: Host{"/bin/duduclaw", "/home"}, Launches: map[string]Launch{}}
	for _, server := range servers {
		wanted.Launches[server] = Launch{wanted.Host, []string{proxyCommand, server}}
	}
	merged, err := InHome().Merge([]byte(existing), wanted)
	if err != nil {
		t.Fatalf("%v in %s", err, existing)
	}
	return string(merged.Data)
}

func TestMergeKeepsWhatIsNotOurs(t *testing.T) {
	for _, existing := range []string{
		"", "{}", `{"keep":9007199254740993}`, `{"mcpServers":{"keep":{}}}`, "{} // keep",
		"\uFEFF{\r\n\t\"mcpServers\": {\r\n\t\t\"keep\": {}\r\n\t}\r\n}\r\n",
		"// keep\n{\"mcpServers\": {\n  \"keep\": {}, // keep\n}, /* keep */}",
		"{\"mcpServers\": {\"keep\": {} // keep\n}}",
	} {
		added := merge(t, existing, "a", "b")
		if again := merge(t, added, "a", "b"); again != added {
			t.Errorf("a second merge changed %s to %s", added, again)
		}
		for wanted, text := range []string{merge(t, added), merge(t, added, "a"), added} {
			standard, err := hujson.Standardize([]byte(text + "\n"))
			switch {
			case err != nil, strings.Count(string(standard), proxyCommand) != wanted:
				t.Errorf("want %d entries in %s (%v)", wanted, text, err)
			case strings.Count(text, "keep") != strings.Count(existing, "keep"):
				t.Errorf("%s lost part of %s", text, existing)
			case !strings.Contains(existing, "//") && !jsontext.Value(text).IsValid():
				t.Errorf("%s is not strict JSON", text)
			case strings.Contains(existing, "\r") && strings.Count(text, "\r\n") != strings.Count(text, "\n"):
				t.Errorf("%q has mixed line ends", text)
			}
		}
	}
}

func TestMergeKeepsSettingsAddedToOurEntry(t *testing.T) {
	edited := rawjson.Set([]byte(merge(t, "", "a")), []byte("true"), "mcpServers", "a", "alwaysLoad")
	edited = rawjson.Set(edited, []byte(`"elsewhere"`), "mcpServers", "a", "command")
	entry := rawjson.Get([]byte(merge(t, string(edited), "a")), "mcpServers", "a")
	if !rawjson.IsTrue(entry, "alwaysLoad") || rawjson.GetText(entry, "command") != "/bin/duduclaw" {
		t.Errorf("the entry is %s", entry)
	}
}

func TestMergeRefusesWhatItCannotRead(t *testing.T) {
	for _, existing := range []string{`{"a": canary}`, `[]`, `{"mcpServers": []}`, `{"mcpServers": {"a": {}, "a": {}}}`, strings.Repeat("[", MaxFileSize)} {
		if _, err := InHome().Merge([]byte(existing), Wanted{}); err == nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("%.40s gave %v", existing, err)
		}
	}
}

func TestSettings(t *testing.T) {
	for _, c := range [][3]string{
		{"a.json", "\uFEFF{\"a\": true, /* b */} // c", "true"}, {"a.json", " {\n\"a\" : true }", "true"}, {"a.toml", "a = true", "true"},
		{"a.json", strings.Repeat("[", maxSettingsSize), ""}, {"a.toml", "a = " + strings.Repeat("[", maxSettingsSize/2), ""},
	} {
		path := filepath.Join(t.TempDir(), c[0])
		if err := os.WriteFile(path, []byte(c[1]), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := string(rawjson.Get(Settings(path), "a")); got != c[2] {
			t.Errorf("%.40s gave %q", c[1], got)
		}
	}
}

// FuzzMerge checks that what a merge writes can be read again, is settled, and has all the entries of others.
func FuzzMerge(f *testing.F) {
	f.Add(false, "// a\n{\"mcpServers\": {\"a\": {\"trust\": true}, /* b */ \"gone\": {}, // c\n \"other\": {},}}")
	f.Add(false, `{"mcpServers": {"a": {"command": "x", "args": ["mcp-proxy", "/home"], "command": "elsewhere"}}}`)
	f.Add(true, "x = 1\n[mcp_servers]\nother.url = 'u'\n[mcp_servers.a] # a\nargs = [\n'b']\n[mcp_servers.a.tools.t]\nm = 'p'\n[[mcp_servers.gone.x]]\n")
	f.Fuzz(func(t *testing.T, isTOML bool, existing string) {
		client, host := InHome(), Host{"/bin/duduclaw", "/home"}
		if isTOML {
			client = For(schema.RuntimeCodex)
		}
		wanted := Wanted{Host: host, Launches: map[string]Launch{"a": {host, []string{proxyCommand}}}, Replaces: schema.Set{"a": {}, "gone": {}}}
		first, err := client.Merge([]byte(existing), wanted)
		if err != nil {
			return
		}
		if second, err := client.Merge(first.Data, wanted); err != nil || second.Edited() || !slices.Equal(first.Foreign, second.Foreign) {
			t.Fatalf("%q became %q, and then %+v, %v", existing, first.Data, second, err)
		}
	})
}

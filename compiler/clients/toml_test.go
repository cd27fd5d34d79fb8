package clients

import (
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"duduclaw.dev/duduclaw/schema"
)

func mergeTOML(t *testing.T, existing string, replaces schema.Set, servers ...string) Merged {
	t.Helper()
	wanted := Wanted{Host: Host{`C:\bin\"dudu".exe`, "/home\x7f"}, Launches: map[string]Launch{}, Replaces: replaces}
	for _, server := range servers {
		wanted.Launches[server] = Launch{wanted.Host, []string{proxyCommand, server}}
	}
	merged, err := For(schema.RuntimeCodex).Merge([]byte(existing), wanted)
	if err != nil {
		t.Fatalf("%v in %s", err, existing)
	}
	var file struct {
		Servers map[string]struct{ Command string } `toml:"mcp_servers"`
	}
	err = toml.Unmarshal(merged.Data, &file)
	if err != nil || slices.ContainsFunc(servers, func(name string) bool { return file.Servers[name].Command != wanted.Host.Binary }) {
		t.Fatalf("want %v in %s (%v)", servers, merged.Data, err)
	}
	return merged
}

func TestTOMLKeepsEveryOtherByte(t *testing.T) {
	for _, existing := range []string{
		"", "# only a comment\n", "model = 'x' # why\r\n\r\n[tui]\r\nbig = 9007199254740993\r\n",
		"note = '''\n[mcp_servers.a]\n'''\n[mcp_servers]\nold = {url = 'u'}\n",
		"mcp_servers.old.url = 'u'\n\n[[hooks]]\nwhen = 2027-01-01\n",
	} {
		added := string(mergeTOML(t, existing, nil, "a", "b").Data)
		if again := mergeTOML(t, added, nil, "a", "b"); !strings.HasPrefix(added, existing) || again.Edited() {
			t.Errorf("%q became %q, then %q", existing, added, again.Data)
		}
		if removed := string(mergeTOML(t, added, nil).Data); removed != existing {
			t.Errorf("%q came back as %q", existing, removed)
		}
	}
	mergeTOML(t, "unended = true", nil, "a")
}

func TestTOMLTakesOverAnEntryInPieces(t *testing.T) {
	const existing = `# top
[mcp_servers]
b.url = "old"
# about a
[ mcp_servers . "a" ] # old
args = [
  "old", # old
]
[projects."/p"]
trust_level = "trusted"
[mcp_servers.a.env]
KEY = "old"
[mcp_servers."x.y"]
url = "old"`
	merged := mergeTOML(t, existing, schema.Set{"a": {}, "b": {}, "x.y": {}}, "a", "b")
	text := string(merged.Data)
	if strings.Contains(text, "old") || !strings.HasPrefix(text, "# top\n[mcp_servers]\n# about a\n[mcp_servers.a]\n") ||
		!strings.Contains(text, "\n[projects.\"/p\"]\ntrust_level = \"trusted\"\n") || len(merged.TakenOver) != 3 {
		t.Errorf("took over %v, giving %s", merged.TakenOver, text)
	}
	edited := strings.Replace(text, "tool_timeout_sec = 360", "tool_timeout_sec = 1\nurl = 'old'\n[mcp_servers.a.tools.x]\napproval_mode = 'approve'", 1)
	if text = string(mergeTOML(t, edited, nil, "a", "b").Data); strings.Contains(text, "old") || !strings.Contains(text, "approve") || strings.Count(text, "= 360") != 2 {
		t.Errorf("the repair gave %s", text)
	}
}

func TestTOMLRefusesWhatItCannotEdit(t *testing.T) {
	for _, existing := range []string{"a = canary", "canary = 1\ncanary = 2", "mcp_servers = {}", "[[mcp_servers]]", "a = " + strings.Repeat("[", MaxFileSize)} {
		if _, err := For(schema.RuntimeCodex).Merge([]byte(existing), Wanted{}); err == nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("%.40s gave %v", existing, err)
		}
	}
}

package batch

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestIs(t *testing.T) {
	for program, want := range map[string]bool{`C:\n\npx.cmd`: true, "A.BAT": true, "a.cmd. ": true, "node.exe": false, "cmd": false} {
		if Is(program) != want {
			t.Errorf("%q: want %v", program, want)
		}
	}
}

func TestCommandLine(t *testing.T) {
	got, err := CommandLine(`C:\Program Files\nodejs\npx.cmd`, []string{"-y", "@a/b@1.0", `C:\My Files\`, "", "a&b", `say "hi\"`, "%PATH%"})
	const want = `cmd.exe /d /e:on /v:off /s /c ""C:\Program Files\nodejs\npx.cmd" -y @a/b@1.0 "C:\My Files\\" "" "a&b" "say ""hi\\""" "%%cd:~,%PATH%%cd:~,%""`
	if err != nil || got != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
	if _, err := CommandLine("a.cmd", []string{"canary\nexit"}); err == nil || strings.Contains(err.Error(), "canary") {
		t.Errorf("a line break gave %v", err)
	}
}

// To cmd.exe each quote opens or closes, and only what is outside quotes has a meaning.
func TestNoArgumentBecomesSyntax(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		args := rapid.SliceOf(rapid.StringMatching(`[a"\\&|<>^()%! ]{0,6}`)).Draw(t, "args")
		line, err := CommandLine("a.cmd", args)
		_, inner, _ := strings.Cut(strings.TrimSuffix(line, `"`), `"`)
		var outside string
		for i, piece := range strings.Split(inner, `"`) {
			if i%2 == 0 {
				outside += piece
			}
		}
		if err != nil || strings.ContainsAny(outside, "&|<>^()%!") || strings.Count(outside, " ") != len(args) {
			t.Fatalf("%q gave %s, %v", args, line, err)
		}
	})
}

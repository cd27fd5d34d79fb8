package schema

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExpandTemplate(t *testing.T) {
	lookup := func(name string) (string, bool) {
		value, ok := map[string]string{"A": "${B}", "EMPTY": ""}[name]
		return value, ok
	}
	for template, want := range map[string]string{
		"x${A}y":              "x${B}y",
		"${NOPE:-${A}/notes}": "${B}/notes",
		"${EMPTY:-d}${EMPTY}": "d",
		"${A:-${NOPE}}":       "${B}",
		"$$5 $A $${A}":        "$5 $A ${A}",
		"${NOPE}":             "error: the environment variable NOPE is not set",
		"${A":                 "error: a ${ is never closed; write $$ for a dollar sign",
	} {
		got, err := ExpandTemplate(template, lookup)
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", template, got, want)
		}
	}
}

func TestReadEnvFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".env")
	read := func(content string) (map[string]string, error) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadEnvFile(path)
	}
	got, err := read("\ufeff# top\r\n\r\nexport A = b c # why\r\nB=\"x\\ny # z\"\n  # indented\nC='${A}\\n'\nD=\nE=a#b==\nF=\"two\nlines\"")
	want := map[string]string{"A": "b c", "B": "x\ny # z", "C": `${A}\n`, "D": "", "E": "a#b==", "F": "two\nlines"}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	for _, content := range []string{"A=1\rB=2\r", "\xff\xfeA\x00=\x001\x00\n\x00B\x00=\x002\x00"} { // the second is as PowerShell writes it
		if got, err := read(content); err != nil || !maps.Equal(got, map[string]string{"A": "1", "B": "2"}) {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
	if _, err := read("A=1\nhunter2\n"); err == nil || !strings.Contains(err.Error(), ".env:2:") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a bad line gave %v", err)
	}
}

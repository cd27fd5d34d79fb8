//go:build soak && linux

package cli_test

import (
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

func TestSoakASilentSecretCommandIsGivenUp(t *testing.T) {
	r := rig.New(t, `
secrets: key: command: ["sleep", "600"]
servers: up: {command: "testserver", env: KEY: secret: "key"}
agents: nova: servers: up: {}`)
	limitsExpect(t, r.Command("apply", "--auto-approve"), "no answer in 30s")
}

func TestSoakAnEndlessEvaluationIsStopped(t *testing.T) {
	r := rig.New(t, "")
	r.Write("a.cue", `package a
import "list"
_n: list.Range(0, 10000, 1)
name: [for a in _n for b in _n for c in _n if a < 0 {""}][0]`)
	r.Fails("limit of", "validate")
}

func TestSoakAGreedyEvaluationIsStopped(t *testing.T) {
	r := rig.New(t, "")
	r.Write("a.cue", `package a
import ("list", "strings")
_k: strings.Repeat("x", 1000000)
_all: {for i in list.Range(0, 8000, 1) {"\(i)\(_k)": i}}
name: "a\(len(_all))"`)
	r.Fails("MiB of memory", "validate")
}

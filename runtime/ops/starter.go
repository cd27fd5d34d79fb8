package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/schema/home"
)

const starterConfig = `package config

name: %q

// Who can read secrets/*.age. This is the public key of this host.
recipients: host: %q

// A server is a command, a url or a preset. The toolbox is built in.
servers: team: preset: "toolbox"

agents: assistant: {
	servers: team: {}
	action_rules: {
		ask_first: {effect: "modify", verdict: "ask"}
		may_remember: {tool: "team.memory_store", verdict: "allow"}
	}
}

// Guardrails bind every agent.
guardrails: no_buying: {effect: "purchase", verdict: "block"}

tests: "the assistant may remember": {agent: "assistant", tool: "team.memory_store", expect: "allow"}
`

// WriteStarter writes a first config into a directory that has none, and returns
// the file's path. Without a name, the config is called after the directory.
func WriteStarter(ctx context.Context, h *home.Home, dir, name string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if i := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return filepath.Ext(entry.Name()) == ".cue" }); i >= 0 {
		return "", fmt.Errorf("%s is a config already; edit it, or name another directory with -C", filepath.Join(dir, entries[i].Name()))
	}
	identity, err := h.EnsureIdentity()
	if err != nil {
		return "", err
	}
	const file = "duduclaw.cue"
	source := fmt.Appendf(nil, starterConfig, cmp.Or(name, nameAfter(dir)), identity.Recipient())
	if _, err := load.Load(ctx, load.Options{Dir: dir, Overlay: map[string][]byte{file: source}}); err != nil {
		return "", err
	}
	path := filepath.Join(dir, file)
	return path, createWhole(path, source)
}

// nameAfter makes a config's name of a directory's.
func nameAfter(dir string) string {
	dir, _ = filepath.Abs(dir) // without one, the name is "unnamed"
	return fragment.Name(filepath.Base(dir), "-")
}

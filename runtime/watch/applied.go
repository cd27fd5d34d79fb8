// Package watch notices change: in a config, which it then applies, and in
// what has been applied to a home, by this process or any other.
package watch

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// A State is what is in force in a home. It is shared, so treat it as read-only.
type State struct {
	*home.Applied
	Secrets schema.SecretValues // those of keys, channels and the store

	stamps []stamp
}

// ReadState reads what is in force. Before the first apply, the error is fs.ErrNotExist.
func ReadState(h *home.Home) (*State, error) {
	state := &State{stamps: stateStamps(h)}
	var err error
	if state.Applied, err = h.ReadApplied(); err != nil {
		return nil, err
	}
	switch runtime, err := h.ReadRuntimeSecrets(); {
	case err == nil:
		state.Secrets = runtime.Secrets
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	return state, nil
}

// Follow calls changed with each state that succeeds last, until ctx ends.
// While the home cannot be read, the last state stays in force.
func Follow(ctx context.Context, h *home.Home, last *State, log *slog.Logger, changed func(*State)) {
	hints := newHints(log)
	defer hints.close()
	for failing := false; ctx.Err() == nil; hints.wait(ctx, pollEvery) {
		// Not their directory, in which every call writes to the audit log.
		hints.watch(h.AppliedPath(), h.RuntimePath())
		if sameStamps(stateStamps(h), last.stamps) {
			continue
		}
		state, err := ReadState(h)
		if err != nil && !failing {
			log.Error("cannot read the applied config, so the last one stays in force", "error", err)
		}
		if failing = err != nil; !failing {
			last = state
			changed(state)
		}
	}
}

func stateStamps(h *home.Home) []stamp {
	return stampFiles([]string{h.AppliedPath(), h.RuntimePath()})
}

// A stamp tells one version of a file from the next without reading it. It is nil for a missing file.
type stamp = fs.FileInfo

func stampFiles(paths []string) []stamp {
	stamps := make([]stamp, len(paths))
	for i, path := range paths {
		stamps[i], _ = os.Stat(path)
	}
	return stamps
}

func sameStamps(a, b []stamp) bool {
	return slices.EqualFunc(a, b, func(a, b stamp) bool {
		if a == nil || b == nil {
			return a == b
		}
		return home.SameVersion(a, b)
	})
}

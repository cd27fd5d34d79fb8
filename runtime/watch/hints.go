package watch

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

// pollEvery bounds the delay where the file system sends no events.
const pollEvery = 2 * time.Second

// hints says when files may have changed. Events are lost, merged and sent
// under other names, so whoever gets a hint looks for itself, and polls too.
type hints struct {
	watcher *fsnotify.Watcher // nil if the system has none to spare
	pending chan struct{}
}

func newHints(log *slog.Logger) *hints {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		log.Warn("cannot watch files, so changes are found by polling", "error", err)
		return &hints{}
	}
	h := &hints{watcher, make(chan struct{}, 1)}
	go h.merge()
	return h
}

func (h *hints) merge() {
	for open := true; open; {
		select {
		case _, open = <-h.watcher.Events:
		case _, open = <-h.watcher.Errors: // an overflow, which is as good a hint
		}
		select {
		case h.pending <- struct{}{}:
		default:
		}
	}
}

// watch replaces the watched paths. Call it before reading them: a watch is on
// the file that a path named at the time, which may since have been replaced.
func (h *hints) watch(paths ...string) {
	if h.watcher == nil {
		return
	}
	for _, path := range h.watcher.WatchList() {
		if !slices.Contains(paths, path) {
			_ = h.watcher.Remove(path) // it may be gone already
		}
	}
	for _, path := range paths {
		_ = h.watcher.Add(path) // polling covers what cannot be watched
	}
}

// wait returns at the next event, after timeout, or when ctx ends.
func (h *hints) wait(ctx context.Context, timeout time.Duration) {
	select {
	case <-h.pending:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
}

func (h *hints) close() {
	if h.watcher != nil {
		h.watcher.Close()
	}
}

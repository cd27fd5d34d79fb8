package watch

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A recorder is a Subject whose config is all the CUE in a directory and below.
type recorder struct {
	dir     string
	commits chan string
	busy    atomic.Bool
	onRead  func(content string) // may be nil
}

func (r *recorder) Busy() string {
	if r.busy.Load() {
		return "busy"
	}
	return ""
}

func (r *recorder) Waiting(reason string) { r.commits <- "waiting: " + reason }

func (r *recorder) Read(context.Context) func() Outcome {
	var content []byte
	for _, name := range []string{"a.cue", "sub/b.cue"} {
		data, _ := os.ReadFile(filepath.Join(r.dir, name))
		content = append(content, data...)
	}
	if r.onRead != nil {
		r.onRead(string(content))
	}
	return func() Outcome {
		r.commits <- string(content)
		return Outcome{}
	}
}

type scene struct {
	*testing.T
	*recorder
}

func newScene(t *testing.T) scene {
	t.Parallel()
	return scene{t, &recorder{dir: filepath.Join(t.TempDir(), "config"), commits: make(chan string, 100)}}
}

func (s scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scene) path(name string) string { return filepath.Join(s.dir, name) }

func (s scene) write(name, content string) {
	s.check(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.check(os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s scene) start(withEvents bool) {
	w := NewConfig(s.dir, s.recorder, slog.New(slog.DiscardHandler))
	if !withEvents {
		w.Close()
		w.hints = &hints{}
	}
	w.Sync(s.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = w.Run(s.Context()) }) // never fails
	s.Cleanup(func() {
		running.Wait()
		w.Close()
	})
}

// await fails on any commit but those that are allowed to come first.
func (s scene) await(want string, allowed ...string) {
	s.Helper()
	for {
		select {
		case got := <-s.commits:
			if got == want {
				return
			} else if !slices.Contains(allowed, got) {
				s.Fatalf("committed %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			s.Fatalf("%q was never committed", want)
		}
	}
}

func TestSaveByRename(t *testing.T) {
	s := newScene(t)
	s.write("a.cue", "1")
	s.start(true)
	s.await("1")
	for _, content := range []string{"2", "3"} {
		s.check(os.Rename(s.path("a.cue"), s.path("a.cue~")))
		s.write("draft", content)
		s.check(os.Rename(s.path("draft"), s.path("a.cue")))
		s.await(content)
	}
}

func TestDirectoryRecreatedAndAddedWhole(t *testing.T) {
	s := newScene(t)
	s.write("a.cue", "1")
	s.start(true)
	s.await("1")
	s.check(os.RemoveAll(s.dir))
	s.write("a.cue", "2")
	s.await("2")
	s.write("../elsewhere/b.cue", "b")
	s.check(os.Rename(s.path("../elsewhere"), s.path("sub")))
	s.await("2b")
}

func TestConfigMapSwap(t *testing.T) {
	s := newScene(t)
	s.write("..first/a.cue", "1")
	s.check(os.Symlink("..first", s.path("..data")))
	s.check(os.Symlink("..data/a.cue", s.path("a.cue")))
	s.start(true)
	s.await("1")
	s.write("..second/a.cue", "2")
	s.check(os.Symlink("..second", s.path("..data_tmp")))
	s.check(os.Rename(s.path("..data_tmp"), s.path("..data")))
	s.check(os.RemoveAll(s.path("..first")))
	s.await("2")
}

func TestMountWithNoEventsAndNoTimes(t *testing.T) {
	s := newScene(t)
	write := func(content string) {
		s.write("a.cue", content)
		s.check(os.Chtimes(s.path("a.cue"), time.Unix(1, 0), time.Unix(1, 0)))
	}
	write("1")
	s.start(false)
	s.await("1")
	write("2")
	s.await("2")
}

func TestFileThatIsBrieflyAbsentIsNotMissed(t *testing.T) {
	s := newScene(t)
	s.write("a.cue", "1")
	s.write("sub/b.cue", "b")
	s.start(true)
	s.await("1b")
	s.check(os.Remove(s.path("sub/b.cue")))
	time.Sleep(2 * QuietPeriod)
	s.write("sub/b.cue", "c")
	s.await("1c", "waiting: the config keeps changing")
}

func TestChangeWaitsWhileTheSubjectIsBusy(t *testing.T) {
	s := newScene(t)
	s.write("a.cue", "1")
	s.start(true)
	s.await("1")
	s.busy.Store(true)
	s.write("a.cue", "2")
	s.await("waiting: busy")
	s.busy.Store(false)
	s.await("2", "waiting: busy")
}

func TestWhatChangesWhileItIsReadIsNeverCommitted(t *testing.T) {
	s := newScene(t)
	next := map[string]string{"": "half", "half": "whole"}
	var written time.Time
	s.onRead = func(content string) {
		if more, unfinished := next[content]; unfinished {
			s.write("a.cue", more)
			written = time.Now()
		}
	}
	s.write("a.cue", "")
	s.start(true)
	s.await("whole", "waiting: the config keeps changing")
	if quiet := time.Since(written); quiet < QuietPeriod {
		t.Errorf("committed %v after the last write", quiet)
	}
}

func TestEventThatChangesNoConfigCommitsNothing(t *testing.T) {
	s := newScene(t)
	s.write("a.cue", "1")
	s.start(true)
	s.await("1")
	s.write("notes.txt", "x")
	s.check(os.Chmod(s.path("a.cue"), 0o400))
	time.Sleep(3 * QuietPeriod)
	s.write("sub/b.cue", "b")
	s.await("1b")
}

// Polling would hide a lost watch from the tests above, so this one has none.
func TestAnyEventInADirectoryIsAHintAlsoOnceItIsReplaced(t *testing.T) {
	s := newScene(t)
	s.write("a.cue", "1")
	w := NewConfig(s.dir, s.recorder, slog.New(slog.DiscardHandler))
	defer w.Close()
	for how, replace := range map[string]func() error{
		"as it was": func() error { return nil },
		"removed":   func() error { return os.RemoveAll(s.dir) },
		"renamed":   func() error { return os.Rename(s.dir, s.dir+".old") },
	} {
		s.check(replace())
		s.write("a.cue", "2")
		for quiet := false; !quiet; { // until the events of that are spent
			w.look()
			select {
			case <-w.hints.pending:
			case <-time.After(2 * QuietPeriod):
				quiet = true
			}
		}
		s.write("..data_tmp", how)
		select {
		case <-w.hints.pending:
		case <-time.After(time.Minute):
			t.Fatalf("the directory %s gives no hint", how)
		}
	}
}

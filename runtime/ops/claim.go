package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"duduclaw.dev/duduclaw/schema/home"
)

func serveLock(h *home.Home, options ...flock.Option) *flock.Flock {
	return flock.New(filepath.Join(h.Dir(), "serve.lock"), append(options, flock.SetPermissions(home.FileMode))...)
}

// ClaimHome makes this process the home's one serve, until it calls release or ends.
func ClaimHome(ctx context.Context, h *home.Home) (release func() error, err error) {
	if err := os.MkdirAll(h.Dir(), home.DirMode); err != nil {
		return nil, err
	}
	// Serving takes the lock for an instant, to see whether it is free.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := serveLock(h)
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another serve (process %d) has the home %s; stop it, or use another home with --home", readStanding(h).PID, h.Dir())
	} else if err != nil {
		return nil, err
	}
	_ = writeStanding(h, Standing{PID: os.Getpid()}) // a full disk must not keep the last good config from being served
	return lock.Close, nil
}

// Serving reports whether a serve has the home.
func Serving(h *home.Home) bool {
	lock := serveLock(h, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// ReplicaID names the home's serve among those that share a store. It outlasts a
// restart, so that serve picks its own work up at once.
func ReplicaID(h *home.Home) (string, error) {
	path := filepath.Join(h.Dir(), "replica.id")
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(id) == 0 {
		id = []byte(rand.Text())
		err = home.WriteFile(path, id)
	}
	return string(id), err
}

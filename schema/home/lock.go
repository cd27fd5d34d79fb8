package home

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Lock waits until no other process is applying a config or changing secrets
// with this home. The lock ends with unlock, or with the process.
func (h *Home) Lock(ctx context.Context) (unlock func(), err error) {
	const patience, retryEvery = 2 * time.Minute, 5 * time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("another duduclaw has been changing %s for %v; try again when it ends", h.dir, patience))
	defer cancel()
	lock := flock.New(filepath.Join(h.dir, "apply.lock"), flock.SetPermissions(FileMode))
	if err = os.MkdirAll(h.dir, DirMode); err == nil {
		_, err = lock.TryLockContext(ctx, retryEvery)
	}
	switch {
	case err == nil:
		return func() { _ = lock.Unlock() }, nil // closing the file is all that can fail
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	default:
		return nil, fmt.Errorf("cannot write to the home: %w; make it writable, or name another with --home", err)
	}
}

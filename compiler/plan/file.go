package plan

import (
	"bytes"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"duduclaw.dev/duduclaw/schema/home"
)

// The ways in which a file drifts.
const (
	driftDeleted = "deleted"
	driftEdited  = "edited"
	driftDamaged = "damaged"
	driftMode    = "permissions changed"
)

// observed is a file as a plan found it.
type observed struct {
	path string
	data []byte // nil if there is no file
	mode fs.FileMode
}

func observe(path string) (observed, error) { return observeUpTo(path, math.MaxInt64) }

func observeUpTo(path string, limit int64) (observed, error) {
	found := observed{path: path}
	// Without O_NONBLOCK, a named pipe could wait for ever, and each file would take more system calls.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	} else if err != nil {
		return found, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return found, err
	case !info.Mode().IsRegular():
		return found, fmt.Errorf("%s is not a regular file; move it aside", path)
	case info.Size() > limit:
		return found, fmt.Errorf("%s is over the limit of %d MiB; make it smaller", path, limit>>20)
	}
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = content.ReadFrom(file)
	found.mode, found.data = info.Mode().Perm(), content.Bytes()
	return found, err
}

func (o observed) exists() bool { return o.data != nil }

func (o observed) hasMode(mode fs.FileMode) bool { return o.mode == mode || runtime.GOOS == "windows" }

func (o observed) is(data []byte, mode fs.FileMode) bool {
	return o.exists() && bytes.Equal(o.data, data) && o.hasMode(mode)
}

// change reports that the file is to be written.
func (o observed) change() FileChange {
	if o.exists() {
		return FileChange{Action: Update, Path: o.path}
	}
	return FileChange{Action: Add, Path: o.path}
}

// A write replaces a file, or with nil content removes it.
type write struct {
	observed
	content []byte
	newMode fs.FileMode
}

func (w write) file() home.File {
	if w.content == nil {
		return home.File{Path: w.path}
	}
	return home.File{Path: home.FollowLinks(w.path), Data: w.content, Mode: w.newMode}
}

const digestBytes = 16

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:digestBytes])
}

// keyedDigest cannot be used to test a guess at a secret without the home's identity.
func (p *planner) keyedDigest(data []byte) string {
	mac := hmac.New(sha256.New, p.key)
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil)[:digestBytes])
}

func (p *planner) readKey() error {
	identity, err := p.Home.Identity()
	if err == nil {
		p.key, err = hkdf.Key(sha256.New, []byte(identity.String()), nil, "duduclaw plan digests", sha256.Size)
	}
	return err
}

// inParallel calls do for each index below n on that many goroutines, and returns the first error by index.
func inParallel(n, workers int, do func(i int) error) error {
	errs := make([]error, n)
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(n, workers) {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				errs[i] = do(i)
			}
		})
	}
	group.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

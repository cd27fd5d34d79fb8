package home

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"syscall"
)

// syncsInBulk reports whether flushing whole file systems beats flushing that many files.
func syncsInBulk(files int) bool { return runtime.GOOS == "linux" && files > 64 }

// syncDirs makes the names in dirs durable, and in bulk the files' content too.
func syncDirs(dirs []string, inBulk bool) error {
	switch {
	case inBulk:
		return syncFileSystems(dirs)
	case runtime.GOOS == "windows": // which cannot flush a directory
		return nil
	default:
		return each(dirs, syncDir)
	}
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

func isMountPoint(renameErr error) bool { return errors.Is(renameErr, syscall.EBUSY) }

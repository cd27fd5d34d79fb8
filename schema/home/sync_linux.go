package home

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncFileSystems flushes, once each, the file systems that hold dirs.
func syncFileSystems(dirs []string) error {
	flushed := make(map[uint64]bool)
	for _, path := range dirs {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil || flushed[stat.Dev] {
			continue
		}
		flushed[stat.Dev] = true
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		err = unix.Syncfs(int(dir.Fd()))
		dir.Close()
		if err != nil {
			return &os.PathError{Op: "sync", Path: path, Err: err}
		}
	}
	return nil
}

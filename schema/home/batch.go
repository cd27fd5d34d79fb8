package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
)

// A File is the content that a path is to have. Nil Data means no file.
type File struct {
	Path string
	Data []byte
	Mode fs.FileMode
}

// diskWorkers is how many files are in the making at once; most of their time is waiting.
const diskWorkers = 8

// Replace gives each file its content atomically, and returns once all are on
// disk. None is touched until all have been written out, so a full disk changes
// nothing. Drafts have fixed names, so that a crash leaves no litter for long:
// the caller must keep other writers of the same files away.
func Replace(files ...File) error {
	if len(files) == 0 {
		return nil
	}
	dirs := make([]string, len(files))
	for i, file := range files {
		dirs[i] = filepath.Dir(file.Path)
	}
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)

	inBulk := syncsInBulk(len(files))
	err := each(files, func(file File) error { return file.writeDraft(!inBulk) })
	if err == nil && inBulk {
		err = syncDirs(dirs, inBulk)
	}
	if err == nil {
		err = each(files, File.commit)
	}
	if err != nil {
		for _, file := range files {
			_ = os.Remove(DraftPath(file.Path)) // there may be none
		}
		return err
	}
	return syncDirs(dirs, inBulk)
}

// DraftPath is where Replace prepares a file.
func DraftPath(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".draft")
}

func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(diskWorkers)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func (f File) writeDraft(sync bool) error {
	path := DraftPath(f.Path)
	_ = os.Remove(path) // a crash may have left one; if it stays, O_EXCL says so
	if f.Data == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
		return err
	}
	return f.write(path, os.O_EXCL, sync)
}

func (f File) write(path string, flag int, sync bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, f.Mode)
	if err != nil {
		return err
	}
	if _, err = file.Write(f.Data); err == nil && f.Mode != FileMode {
		err = file.Chmod(f.Mode) // in spite of the umask
	}
	if err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (f File) commit() error {
	if f.Data == nil {
		if err := os.Remove(f.Path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	err := os.Rename(DraftPath(f.Path), f.Path)
	if !isMountPoint(err) {
		return err
	}
	// A file that is mounted on its own, as into a container, can only be written in place.
	return errors.Join(f.write(f.Path, os.O_TRUNC, true), os.Remove(DraftPath(f.Path)))
}

// FollowLinks gives the file that a write to path should replace, so that a
// symlink stays one, even if its target is yet to be made.
func FollowLinks(path string) string {
	const maxLinks = 40
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return path
}

package load

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing/fstest"

	"duduclaw.dev/duduclaw/schema"
)

// A sourceFS is the disk as CUE sees it: with the overlay laid over it, within
// a limit of size, and with each file read once and remembered.
type sourceFS struct {
	disk    fs.FS
	overlay fstest.MapFS
	hidden  map[string]bool
	limit   int64

	mu    sync.Mutex
	read  map[string][]byte
	size  int64
	globs bool
}

func newSourceFS(r request, limit int64) *sourceFS {
	disk := os.DirFS(r.Root)
	if r.NoDisk {
		disk = fstest.MapFS{}
	}
	return &sourceFS{disk: disk, overlay: memoryFS(r.Overlay), hidden: r.Hidden, limit: limit, read: map[string][]byte{}}
}

func memoryFS(files map[string][]byte) fstest.MapFS {
	memory := make(fstest.MapFS, len(files))
	for name, data := range files {
		memory[name] = &fstest.MapFile{Data: data}
	}
	return memory
}

// layer is the file system that has the say about name.
func (s *sourceFS) layer(name string) fs.FS {
	if _, err := s.overlay.Stat(name); err == nil || s.hidden[name] {
		return s.overlay
	}
	return s.disk
}

func (s *sourceFS) Stat(name string) (fs.FileInfo, error) { return fs.Stat(s.layer(name), name) }

func (s *sourceFS) Open(name string) (fs.File, error) {
	info, err := s.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return s.layer(name).Open(name)
	case !info.Mode().IsRegular(): // opening a pipe would wait for ever
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	data, err := s.content(name)
	if err != nil {
		return nil, err
	}
	return fstest.MapFS{name: {Data: data}}.Open(name)
}

func (s *sourceFS) content(name string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if data, ok := s.read[name]; ok {
		return data, nil
	}
	file, err := s.layer(name).Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, s.limit-s.size+1))
	if err != nil {
		return nil, err
	}
	if s.size+int64(len(data)) > s.limit {
		return nil, fmt.Errorf("%s takes the config past the limit of %d MiB", name, s.limit>>20)
	}
	s.size += int64(len(data))
	if data, err = schema.DecodeText(data); err == nil {
		s.read[name] = data
		s.globs = s.globs || bytes.Contains(data, []byte("@embed")) && bytes.Contains(data, []byte("glob"))
	}
	return data, err
}

// embedsByGlob reports whether a file that has been read may ask for others by a pattern.
func (s *sourceFS) embedsByGlob() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.globs
}

// ReadDir leaves out what editors and macOS put beside a file. It also leaves out
// data that no pattern can ask for, since CUE reads each file that it sees.
func (s *sourceFS) ReadDir(dir string) ([]fs.DirEntry, error) {
	onDisk, err := fs.ReadDir(s.disk, dir)
	overlaid, _ := s.overlay.ReadDir(dir) // most directories are not in it
	if err != nil && (len(overlaid) == 0 || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	entries, withData := map[string]fs.DirEntry{}, s.embedsByGlob()
	for _, entry := range slices.Concat(onDisk, overlaid) {
		name := entry.Name()
		if !withData && entry.Type().IsRegular() && !strings.EqualFold(path.Ext(name), ".cue") {
			continue
		}
		if !s.hidden[path.Join(dir, name)] && !strings.HasPrefix(name, ".#") && !strings.HasPrefix(name, "._") {
			entries[name] = entry
		}
	}
	return slices.SortedFunc(maps.Values(entries), func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) }), nil
}

package watch

import (
	"hash/maphash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema/lockfile"
)

// A snapshot is the files of a config at one moment, by path.
type snapshot map[string]version

// A version goes by content, since some mounts keep coarse times or none. Its
// time still tells a file that was rewritten, and then put back, between two looks.
type version struct {
	content  uint64
	modified int64
	writing  bool
}

// takeSnapshot reads the files below dir that may belong to a config, and the inputs named.
func takeSnapshot(seed maphash.Seed, dir string, inputs []string) snapshot {
	taken := snapshot{}
	add := func(path string) {
		if _, seen := taken[path]; !seen {
			if version, ok := readVersion(seed, path); ok {
				taken[path] = version
			}
		}
	}
	// What cannot be read is the loader's to report.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil, name == ".":
		case entry.IsDir() && (strings.HasPrefix(base, ".") || base == "node_modules"):
			return fs.SkipDir
		case path.Ext(base) == ".cue" && !strings.HasPrefix(base, ".#"), name == lockfile.Name:
			add(filepath.Join(dir, name))
		}
		return nil
	})
	for _, input := range inputs {
		add(input)
	}
	return taken
}

func readVersion(seed maphash.Seed, path string) (version, bool) {
	const largest = 64 << 20 // more than any config may be
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return version{}, false
	}
	file, err := os.Open(path)
	if err != nil {
		return version{}, true
	}
	defer file.Close()
	var hash maphash.Hash
	hash.SetSeed(seed)
	_, _ = io.CopyN(&hash, file, min(info.Size(), largest)) // a short read gives another hash
	return version{hash.Sum64(), info.ModTime().UnixNano(), beingWritten(file)}, true
}

// lacksSome reports whether a file of an earlier snapshot is gone.
func (s snapshot) lacksSome(earlier snapshot) bool {
	for path := range earlier {
		if _, present := s[path]; !present {
			return true
		}
	}
	return false
}

// openForWriting names a file that some process has not finished with, or is empty.
func (s snapshot) openForWriting() string {
	for _, path := range slices.Sorted(maps.Keys(s)) {
		if s[path].writing {
			return path
		}
	}
	return ""
}

func (s snapshot) directories() []string {
	dirs := map[string]bool{}
	for path := range s {
		dirs[filepath.Dir(path)] = true
	}
	return slices.Collect(maps.Keys(dirs))
}

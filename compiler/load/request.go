package load

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"duduclaw.dev/duduclaw/schema/lockfile"
)

// A request is all that an evaluation needs. Its paths but Root are those of
// an fs.FS at Root.
type request struct {
	Root    string // the CUE module that holds the config, or else the config directory
	Dir     string
	Tags    []string
	Overlay map[string][]byte
	Hidden  map[string]bool
	NoDisk  bool
}

func newRequest(dir string, options Options) request {
	r := request{Root: cmp.Or(options.Root, moduleRoot(dir)), NoDisk: options.Root != "", Tags: options.Tags, Overlay: map[string][]byte{}, Hidden: map[string]bool{}}
	r.Dir = r.underRoot(dir)
	for name, content := range options.Overlay {
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		if content == nil {
			r.Hidden[r.underRoot(name)] = true
		} else {
			r.Overlay[r.underRoot(name)] = content
		}
	}
	return r
}

// moduleRoot is the nearest directory at or above the absolute path dir that
// has a cue.mod, or else dir. No CUE outside it is read.
func moduleRoot(dir string) string {
	for root := dir; ; root = filepath.Dir(root) {
		if info, err := os.Stat(filepath.Join(root, "cue.mod")); err == nil && info.IsDir() {
			return root
		}
		if root == filepath.Dir(root) {
			return dir
		}
	}
}

func (r request) underRoot(absolute string) string {
	relative, _ := filepath.Rel(r.Root, absolute) // a path on another volume names nothing
	return filepath.ToSlash(relative)
}

func (r request) osPath(name string) string { return filepath.Join(r.Root, filepath.FromSlash(name)) }

// fsPath is the path of a file in the config directory.
func (r request) fsPath(name string) string { return path.Join(r.Dir, name) }

func (r request) readLock() (*lockfile.File, error) {
	data, err := fs.ReadFile(newSourceFS(r, maxLockSize), r.fsPath(lockfile.Name))
	if err != nil {
		return nil, err
	}
	return lockfile.Decode(data)
}

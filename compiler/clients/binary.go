package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"duduclaw.dev/duduclaw/schema/home"
)

// A Binary is the program that entries name.
type Binary struct {
	Path string
	// CopyOf, if set, is the short-lived file that apply must copy to Path.
	CopyOf string
}

// LocateBinary finds a path of this program that will last: a link to it
// outlives an upgrade, and only a copy in the home outlives `go run`.
func LocateBinary(h *home.Home) (Binary, error) {
	running, err := os.Executable()
	if err != nil {
		return Binary{}, err
	}
	self, err := os.Stat(running)
	if err != nil {
		return Binary{}, err
	}
	for _, name := range []string{"duduclaw", os.Args[0]} {
		if path, ok := findProgram(name); ok && !builtByGoRun(path) {
			if info, err := os.Stat(path); err == nil && os.SameFile(info, self) {
				return Binary{Path: path}, nil
			}
		}
	}
	if builtByGoRun(running) {
		return Binary{Path: filepath.Join(h.Dir(), "bin", "duduclaw"+filepath.Ext(running)), CopyOf: running}, nil
	}
	return Binary{Path: running}, nil
}

func findProgram(name string) (string, bool) {
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	return path, err == nil
}

// builtByGoRun knows the two places that `go run` runs a program from:
// go-build…/b001/exe, and a directory of the build cache named DIGEST-d.
func builtByGoRun(path string) bool {
	const digestLength = 64
	dir := filepath.Base(filepath.Dir(path))
	return dir == "exe" && strings.Contains(path, "go-build") || len(dir) == digestLength+len("-d") && strings.HasSuffix(dir, "-d")
}

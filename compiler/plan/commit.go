package plan

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"duduclaw.dev/duduclaw/schema/lockfile"
)

// A commit is the files of a config as git has them, at the paths that they would be checked out to.
type commit struct {
	id        string
	root      string // the CUE module's directory, or else the config's
	files     map[string][]byte
	hasConfig bool
}

func readCommit(dir, ref string) (*commit, error) {
	prefix, err := gitOutput(dir, "", "rev-parse", "--show-prefix")
	if err != nil {
		return nil, fmt.Errorf("--against needs the config to be in a git repository: %w", err)
	}
	id, err := gitOutput(dir, "", "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf(`git has no commit %q; in a shallow clone, run "git fetch" for it first`, ref)
	}
	c := &commit{id: strings.TrimSpace(string(id)), root: dir, files: map[string][]byte{}}
	listing, err := gitOutput(dir, "", "ls-tree", "-r", "-z", "--name-only", "--full-tree", c.id)
	if err != nil {
		return nil, err
	}
	names := strings.Split(string(listing), "\x00")
	configDir := path.Clean(strings.TrimSuffix(string(prefix), "\n"))
	root := moduleRoot(names, configDir)
	checkedOut := func(name string) string {
		relative, _ := filepath.Rel(filepath.FromSlash(configDir), filepath.FromSlash(name)) // both are within the repository
		return filepath.Join(dir, relative)
	}
	c.root = checkedOut(root)
	names = slices.DeleteFunc(names, func(name string) bool { return !isConfigFile(name, root) })
	c.hasConfig = slices.ContainsFunc(names, func(name string) bool { return path.Dir(name) == configDir && path.Ext(name) == ".cue" })
	return c, c.readFiles(dir, names, checkedOut)
}

func moduleRoot(names []string, configDir string) string {
	for dir := configDir; ; dir = path.Dir(dir) {
		if slices.Contains(names, path.Join(dir, "cue.mod/module.cue")) {
			return dir
		}
		if dir == "." {
			return configDir
		}
	}
}

// isConfigFile includes the kinds of data that CUE can embed.
func isConfigFile(name, root string) bool {
	within := root == "." || strings.HasPrefix(name, root+"/")
	kinds := []string{".cue", ".age", ".json", ".yaml", ".yml", ".toml", ".txt", ".md"}
	return within && !strings.Contains(name, "\n") && (slices.Contains(kinds, path.Ext(name)) || path.Base(name) == lockfile.Name)
}

func (c *commit) readFiles(dir string, names []string, checkedOut func(string) string) error {
	var requests strings.Builder
	for _, name := range names {
		fmt.Fprintf(&requests, "%s:%s\n", c.id, name)
	}
	output, err := gitOutput(dir, requests.String(), "cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks")
	if err != nil {
		return err
	}
	for _, name := range names {
		header, rest, _ := bytes.Cut(output, []byte("\n"))
		kind, digits, _ := strings.Cut(string(header), " ")
		size, err := strconv.Atoi(digits)
		if err != nil || size >= len(rest) {
			return fmt.Errorf("git cannot read %s at %s; fetch that commit in full", name, c.id)
		}
		switch output = rest[size+1:]; {
		case kind == "blob":
			c.files[checkedOut(name)] = rest[:size]
		case path.Ext(name) == ".cue" || path.Base(name) == lockfile.Name: // without it, the old config could seem looser than it was
			return fmt.Errorf("at %s, %s is a link to something outside the repository, so there is nothing to compare with", c.id, name)
		}
	}
	return nil
}

func gitOutput(dir, input string, args ...string) ([]byte, error) {
	cmd := git(dir, args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(exit.Stderr))
	}
	return output, err
}

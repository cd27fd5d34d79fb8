package plan

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"duduclaw.dev/duduclaw/compiler/git"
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
	prefix, err := git.Output(dir, "", "rev-parse", "--show-prefix")
	if err != nil {
		return nil, fmt.Errorf("--against needs the config to be in a git repository: %w", err)
	}
	id, err := git.Output(dir, "", "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf(`git has no commit %q; in a shallow clone, run "git fetch" for it first`, ref)
	}
	c := &commit{id: strings.TrimSpace(string(id)), root: dir, files: map[string][]byte{}}
	listing, err := git.Output(dir, "", "ls-tree", "-r", "-z", "--name-only", "--full-tree", c.id)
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
	sources := slices.DeleteFunc(slices.Clone(names), isData)
	if err := c.readFiles(dir, sources, checkedOut); err != nil || !c.embeds() {
		return c, err
	}
	return c, c.readFiles(dir, slices.DeleteFunc(names, func(name string) bool { return !isData(name) }), checkedOut)
}

// embeds reports whether the config may need the data around it, of which a repository can hold any amount.
func (c *commit) embeds() bool {
	for _, data := range c.files {
		if bytes.Contains(data, []byte("@embed")) {
			return true
		}
	}
	return false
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

// isData reports whether CUE can embed a file of that kind.
func isData(name string) bool {
	return slices.Contains([]string{".json", ".yaml", ".yml", ".toml", ".txt", ".md"}, path.Ext(name))
}

func isConfigFile(name, root string) bool {
	within := root == "." || strings.HasPrefix(name, root+"/")
	return within && !strings.Contains(name, "\n") && (path.Ext(name) == ".cue" || path.Ext(name) == ".age" || isData(name) || path.Base(name) == lockfile.Name)
}

func (c *commit) readFiles(dir string, names []string, checkedOut func(string) string) error {
	var requests strings.Builder
	for _, name := range names {
		fmt.Fprintf(&requests, "%s:%s\n", c.id, name)
	}
	output, err := git.Output(dir, requests.String(), "cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks")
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

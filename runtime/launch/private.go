package launch

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// environmentWithout is our environment, less the variables that secrets come from.
func environmentWithout(sources schema.Set) []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, isSource := sources[name]
		return name == home.EnvIdentity || isSource && !slices.Contains([]string{"HOME", "PATH", "USER", "USERPROFILE"}, name)
	})
}

// privatePaths lists what holds keys and state, both as it is named and as it resolves.
func privatePaths(homeDir string, config *schema.Config, sources schema.Set) []string {
	paths := []string{homeDir, config.Gateway.TLS.KeyFile, "/proc"} // which shows our own environment
	// Paths go into a client's arguments, and this variable may hold a key by mistake.
	if _, err := os.Stat(os.Getenv(home.EnvIdentity)); err == nil {
		paths = append(paths, os.Getenv(home.EnvIdentity))
	}
	paths = slices.AppendSeq(paths, maps.Keys(sources))
	for _, path := range paths {
		paths = append(paths, realPath(path))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !filepath.IsAbs(path) })
}

func realPath(path string) string {
	if path == "" {
		return ""
	}
	absolute, _ := filepath.Abs(path) // either step may fail, and leaves the path as it is
	resolved, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(resolved, absolute, path)
}

func within(outer, inner string) bool {
	relative, err := filepath.Rel(outer, inner)
	return err == nil && filepath.IsLocal(relative)
}

// mayRead reports whether tools that can read all of a directory, and no more, would find no key there.
func (c *client) mayRead(dir string) bool {
	if slices.ContainsFunc(c.private, func(path string) bool { return within(dir, path) || within(path, dir) }) {
		c.Opener.Log.Warn("the client may read no files, as one of its directories holds keys; keep its workspace apart from them", "directory", dir)
		return false
	}
	return true
}

package plan

import (
	"os/exec"
	"path/filepath"
	"strings"

	"duduclaw.dev/duduclaw/schema"
)

// DetachedHead is the branch of a checkout that is on none.
const DetachedHead = "(detached HEAD)"

// GitBranch is the branch checked out where dir is, or "" outside a repository.
// It reads the repository's files, as a host that serves may have no git.
func GitBranch(dir string) string {
	gitDir := GitDir(dir)
	if gitDir == "" {
		return ""
	}
	ref, onBranch := strings.CutPrefix(readLine(filepath.Join(gitDir, "HEAD")), "ref: ")
	if ref == "refs/heads/.invalid" { // the references are in a reftable
		output, err := git(dir, "symbolic-ref", "HEAD").Output()
		ref, onBranch = strings.TrimSpace(string(output)), err == nil
	}
	if !onBranch {
		return DetachedHead
	}
	return strings.TrimPrefix(ref, "refs/heads/")
}

// GitDir is the directory in which git keeps the checkout that dir is in, or "" if there is none.
func GitDir(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for ; ; dir = filepath.Dir(dir) {
		gitDir := filepath.Join(dir, ".git")
		if linked, ok := strings.CutPrefix(readLine(gitDir), "gitdir: "); ok { // a worktree or submodule
			if gitDir = linked; !filepath.IsAbs(linked) {
				gitDir = filepath.Join(dir, linked)
			}
		}
		if readLine(filepath.Join(gitDir, "HEAD")) != "" {
			return gitDir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// readLine gives "" for a file that cannot be read.
func readLine(path string) string {
	data, _ := schema.ReadFile(path, 1<<20)
	return strings.TrimSpace(string(data))
}

// git turns off the monitor, a program that a repository in an agent's workspace could name.
func git(dir string, args ...string) *exec.Cmd {
	return exec.Command("git", append([]string{"-C", dir, "-c", "core.fsmonitor=false", "--literal-pathspecs"}, args...)...)
}

func trackedByGit(path string) bool {
	dir := filepath.Dir(path)
	return GitDir(dir) != "" && git(dir, "ls-files", "--error-unmatch", "--", filepath.Base(path)).Run() == nil
}

// Package git looks at the checkout that holds a config or a workspace.
package git

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"

	"duduclaw.dev/duduclaw/schema"
)

// DetachedHead is the branch of a checkout that is on none.
const DetachedHead = "(detached HEAD)"

// Branch is the branch checked out where dir is, or "" outside a repository.
// It reads the repository's files, as a host that serves may have no git.
func Branch(dir string) string {
	gitDir := Dir(dir)
	if gitDir == "" {
		return ""
	}
	ref, onBranch := strings.CutPrefix(readLine(filepath.Join(gitDir, "HEAD")), "ref: ")
	if ref == "refs/heads/.invalid" { // the references are in a reftable
		output, err := command(dir, "symbolic-ref", "HEAD").Output()
		ref, onBranch = strings.TrimSpace(string(output)), err == nil
	}
	if !onBranch {
		return DetachedHead
	}
	return strings.TrimPrefix(ref, "refs/heads/")
}

// Dir is the directory in which git keeps the checkout that dir is in, or "" if there is none.
func Dir(dir string) string {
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

// command turns off the monitor, a program that a repository in an agent's workspace could name.
func command(dir string, args ...string) *exec.Cmd {
	return exec.Command("git", append([]string{"-C", dir, "-c", "core.fsmonitor=false", "--literal-pathspecs"}, args...)...)
}

// Tracks reports whether a file is in the index of its repository.
func Tracks(path string) bool {
	dir := filepath.Dir(path)
	return Dir(dir) != "" && command(dir, "ls-files", "--error-unmatch", "--", filepath.Base(path)).Run() == nil
}

// maxCommitSize bounds the longest answer that is asked for: the files of a config.
const maxCommitSize = 128 << 20

// Output runs git in dir with that input. Its error quotes what git said.
func Output(dir, input string, args ...string) ([]byte, error) {
	cmd := command(dir, args...)
	cmd.Stdin = strings.NewReader(input)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	output, readErr := io.ReadAll(io.LimitReader(stdout, maxCommitSize+1))
	stdout.Close() // which ends a git that has more to write
	if err := cmd.Wait(); len(output) > maxCommitSize {
		return nil, fmt.Errorf("the config's files at that commit are over the limit of %d MiB; keep the config in a directory of its own", maxCommitSize>>20)
	} else if err != nil {
		return nil, fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(stderr.Bytes()))
	}
	return output, readErr
}

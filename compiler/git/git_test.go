package git_test

import (
	"path/filepath"
	"testing"

	"duduclaw.dev/duduclaw/compiler/git"
	"duduclaw.dev/duduclaw/schema/home"
)

func TestGitBranch(t *testing.T) {
	dir := t.TempDir()
	for path, content := range map[string]string{
		"repo/.git/HEAD":             "ref: refs/heads/team/main\n",
		"repo/.git/worktrees/w/HEAD": "0123abcd\n",
		"tree/.git":                  "gitdir: ../repo/.git/worktrees/w\n",
	} {
		if err := home.WriteFile(filepath.Join(dir, path), []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{"repo/config": "team/main", "tree": git.DetachedHead} {
		if got := git.Branch(filepath.Join(dir, path)); got != want {
			t.Errorf("%s is on %q, want %q", path, got, want)
		}
	}
}

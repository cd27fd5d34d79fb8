package cli_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// docsFiles lists the README and the pages under docs and examples.
func docsFiles(t *testing.T) (paths []string) {
	t.Helper()
	root, _ := filepath.Abs("..")
	for _, start := range []string{"README.md", "docs", "examples"} {
		_ = filepath.WalkDir(filepath.Join(root, start), func(path string, _ fs.DirEntry, err error) error {
			if err == nil && filepath.Ext(path) == ".md" {
				paths = append(paths, path)
			}
			return err
		})
	}
	if len(paths) == 0 {
		t.Fatal("found no page")
	}
	return paths
}

func docsExpectSound(r *rig.Rig, dir string) {
	r.T.Helper()
	if result := r.Try("", "-C", dir, "test"); result.Status != 0 || result.Stderr != "" {
		r.T.Errorf("%s%s", result.Stdout, result.Stderr)
	}
}

func TestEveryExampleIsSound(t *testing.T) {
	t.Parallel()
	examples, _ := filepath.Glob(filepath.Join("..", "examples", "*", "*.cue"))
	checked := map[string]bool{}
	for _, path := range examples {
		if dir, _ := filepath.Abs(filepath.Dir(path)); !checked[dir] {
			checked[dir] = true
			docsExpectSound(rig.New(t, ""), dir)
		}
	}
	if len(checked) == 0 {
		t.Error("found no example")
	}
}

// A complete config is a cue block that starts with a package clause.
func TestEveryConfigInTheDocsIsSound(t *testing.T) {
	t.Parallel()
	block := regexp.MustCompile("(?ms)^ *```cue\n( *package .*?)^ *```")
	for _, path := range docsFiles(t) {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for i, match := range block.FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r", ""), -1) {
			t.Run(fmt.Sprintf("%s#%d", filepath.Base(path), i+1), func(t *testing.T) {
				t.Parallel()
				r := rig.New(t, "")
				r.Write("duduclaw.cue", match[1])
				for _, skill := range regexp.MustCompile(`file: +"([\w/-]+\.md)"`).FindAllStringSubmatch(match[1], -1) {
					r.Write(skill[1], "A skill.")
				}
				docsExpectSound(r, ".")
			})
		}
	}
}

// UPDATE=1 rewrites the page.
func TestTheConfigReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	r := rig.New(t, "")
	path, want := filepath.Join("..", "docs", "reference", "config.md"), r.Run("schema", "--markdown")
	if os.Getenv("UPDATE") != "" {
		r.Check(os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	if r.Check(err); strings.ReplaceAll(string(got), "\r", "") != want {
		t.Errorf("%s is out of date; run this test with UPDATE=1", path)
	}
	if undocumented := regexp.MustCompile(`(?m)^.*\|  \|$`).FindAllString(want, -1); undocumented != nil {
		t.Errorf("these have no doc comment in the schema:\n%s", strings.Join(undocumented, "\n"))
	}
}

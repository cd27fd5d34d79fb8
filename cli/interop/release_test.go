//go:build interop && unix

package interop

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

func TestQuickstartFromAReleaseArchive(t *testing.T) {
	t.Parallel()
	dist, name := t.TempDir(), "duduclaw_1.2.3_"+runtime.GOOS+"_"+runtime.GOARCH
	release := exec.Command("../../.ci/release", runtime.GOOS+"/"+runtime.GOARCH)
	release.Env = append(os.Environ(), "VERSION=v1.2.3", "DIST="+dist)
	mustRun(t, release)
	unpack := exec.Command("sh", "-ec", "sha256sum -c duduclaw_1.2.3_checksums.txt; tar -xzf "+name+".tar.gz")
	unpack.Dir = dist
	mustRun(t, unpack)

	binary := filepath.Join(dist, name, "duduclaw")
	if version := mustRun(t, exec.Command(binary, "--version")); !strings.Contains(version, "1.2.3") {
		t.Errorf("it says %s", version)
	}
	if runtime.GOOS == "linux" {
		file, err := elf.Open(binary)
		if err != nil || file.Section(".interp") != nil {
			t.Fatalf("it is not a static binary: %v", err)
		}
		file.Close()
	}
	runQuickstart(t, binary, filepath.Join(dist, name))
}

func TestQuickstartFromGoInstallInAFreshClone(t *testing.T) {
	t.Parallel()
	clone, bin := t.TempDir(), t.TempDir()
	mustRun(t, exec.Command("git", "clone", "--quiet", "../..", clone))
	install := exec.Command("go", "install", "./cli/duduclaw")
	install.Dir, install.Env = clone, append(os.Environ(), "GOBIN="+bin)
	mustRun(t, install)
	runQuickstart(t, filepath.Join(bin, "duduclaw"), clone)
}

// runQuickstart serves a copy of root's example, with no tool of ours on PATH, and takes the steps that serve suggests.
func runQuickstart(t *testing.T, binary, root string) {
	r := rig.New(t, "")
	r.Check(os.CopyFS(r.Config, os.DirFS(filepath.Join(root, "examples", "quickstart"))))
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.Dir, cmd.Env = r.Config, []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir()}
		return cmd
	}
	serve := rig.Start(t, command(binary, "serve", "--scratch"))
	rig.Eventually(t, "serve suggests what to try", func() bool { return strings.Contains(serve.Output.String(), "Then change") })
	steps := strings.Join(regexp.MustCompile(`(?m)^  .*\n`).FindAllString(serve.Output.String(), -1), "")
	if output := mustRun(t, command("sh", "-ec", steps)); !strings.Contains(output, "The launch is on Friday.") || !strings.Contains(output, "mcpServers") {
		t.Errorf("the steps printed:\n%s", output)
	}
	if status := serve.Stop(); status != 0 {
		t.Errorf("serve ended with status %d", status)
	}
}

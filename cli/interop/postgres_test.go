//go:build interop && unix

package interop

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
)

// A postgres is a real server on loopback, which ends with its test.
type postgres struct {
	URL string

	t            *testing.T
	dir, bin     string
	port         string
	unprivileged *syscall.Credential
	server       *rig.Process
}

func startPostgres(t *testing.T) *postgres {
	r := rig.New(t, "")
	program, err := exec.LookPath("postgres")
	r.Check(err)
	p := &postgres{t: t, bin: filepath.Dir(program)}
	p.dir, err = os.MkdirTemp("", "duduclaw-postgres-")
	r.Check(err)
	t.Cleanup(func() { os.RemoveAll(p.dir) })
	if os.Getuid() == 0 { // PostgreSQL refuses root, and the user who runs it instead needs an install that it can read
		const nobody = 65534
		p.unprivileged = &syscall.Credential{Uid: nobody, Gid: nobody}
		r.Check(os.Chown(p.dir, nobody, nobody))
		version := strings.Fields(mustRun(t, exec.Command(program, "--version")))[2]
		mustRun(t, exec.Command("micromamba", "create", "-y", "-q", "-p", filepath.Join(p.dir, "tools"), "--override-channels", "-c", "conda-forge", "postgresql="+version))
		p.bin = filepath.Join(p.dir, "tools", "bin")
	}
	_, p.port, _ = net.SplitHostPort(rig.FreeAddress(t))
	p.URL = "postgres://duduclaw@127.0.0.1:" + p.port + "/postgres?sslmode=disable"
	mustRun(t, p.command("initdb", "--username=duduclaw", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"))
	p.start()
	return p
}

func (p *postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, name), args...)
	cmd.Dir, cmd.Env = p.dir, []string{"PGDATA=" + filepath.Join(p.dir, "data"), "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.unprivileged}
	return cmd
}

func (p *postgres) start() {
	cmd := p.command("postgres", "-h", "127.0.0.1", "-p", p.port, "-k", "", "-N", "200")
	p.server = rig.Start(p.t, cmd)
	p.t.Cleanup(p.crash) // ahead of the rig's SIGTERM, which would wait for every client
	rig.Eventually(p.t, "PostgreSQL is up", func() bool { return strings.Contains(p.server.Output.String(), "ready to accept connections") })
}

// crash stops the server with no checkpoint, so that it must recover from its log.
func (p *postgres) crash() {
	_ = p.server.Process.Signal(syscall.SIGQUIT) // it may have exited
	<-p.server.Exited
}

func mustRun(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", cmd.Args, err, output)
	}
	return string(output)
}

// TestStoreSuiteOnPostgres runs every package that tests through storetest, and so against both databases.
func TestStoreSuiteOnPostgres(t *testing.T) {
	t.Parallel()
	const uses = `{{range .TestImports}}{{if eq . $s}}{{$.ImportPath}} {{end}}{{end}}{{range .XTestImports}}{{if eq . $s}}{{$.ImportPath}} {{end}}{{end}}`
	packages := mustRun(t, exec.Command("go", "list", "-f", `{{$s := "duduclaw.dev/duduclaw/runtime/store/storetest"}}`+uses, "../../runtime/..."))
	suite := exec.Command("go", append([]string{"test", "-count=1", "-v"}, strings.Fields(packages)...)...)
	suite.Env = append(os.Environ(), storetest.EnvPostgres+"="+startPostgres(t).URL)
	output := mustRun(t, suite)
	passed := strings.Count(output, "/postgres (")
	if passed == 0 || strings.Contains(output, storetest.EnvPostgres+" is not set") {
		t.Fatalf("tests were skipped:\n%s", output)
	}
	fmt.Printf("%d tests passed on both databases\n", passed)
}

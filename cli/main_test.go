package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"duduclaw.dev/duduclaw/cli"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
	"duduclaw.dev/duduclaw/cli/rig/testserver"
)

// TestMain puts duduclaw and the MCP servers for tests on PATH, as copies of the test binary.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"duduclaw":    func() { os.Exit(cli.Main(os.Args)) },
		"testserver":  testserver.Main,
		"eventserver": eventserver.Main,
	})
}

// TestScripts runs the transcripts in testdata/script. UPDATE=1 rewrites their expected output.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:           filepath.Join("testdata", "script"),
		UpdateScripts: os.Getenv("UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, ".user"))
			env.Setenv("DUDUCLAW_HOME", filepath.Join(env.WorkDir, ".home"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

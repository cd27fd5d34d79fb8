package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
)

func TestLoginAsABackgroundJob(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{})
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	r.Check(err)
	defer keyboard.Close()
	r.Check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	r.Check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	r.Check(err)
	defer terminal.Close()

	// With job control, wait also returns when the job is stopped, and then with a failure.
	shell, printed := exec.Command("sh", "-mc", "duduclaw login --no-browser nova up & wait $!"), new(rig.Buffer)
	shell.Dir, shell.Env, shell.Stdin, shell.Stdout = r.Config, r.Env, terminal, printed
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	login := rig.Start(t, shell)
	rig.Eventually(t, "login waits", func() bool { return strings.Contains(login.Output.String(), "Paste") && printed.String() != "" })
	r.has(r.visit(r.provider.Approve(strings.TrimSpace(printed.String()))), "Connected")
	r.has(r.ended(login, 0), "Signed nova in")
}

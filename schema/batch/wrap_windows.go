package batch

import (
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// Wrap has cmd.exe run the command, if its program is a batch file. Call it once the arguments are set.
func Wrap(cmd *exec.Cmd) error {
	file, err := exec.LookPath(cmd.Path) // which adds the extension
	if err != nil || !Is(file) {
		return nil // starting the command says what is wrong with it
	}
	line, err := CommandLine(file, cmd.Args[1:])
	if err != nil {
		return err
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.Path, cmd.SysProcAttr.CmdLine = filepath.Join(system, "cmd.exe"), line
	return nil
}

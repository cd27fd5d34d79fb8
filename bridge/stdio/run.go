package stdio

import (
	"context"
	"errors"
	"os/exec"
	"time"
)

// Run runs a command to its end, or until ctx ends. Nothing that it starts
// outlives it, or this process.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	const grace = 5 * time.Second
	cmd.WaitDelay = stopStep
	family, err := startFamily(cmd)
	if err != nil {
		return err
	}
	defer family.kill()
	exited := make(chan struct{})
	defer close(exited)
	defer context.AfterFunc(ctx, func() {
		family.terminate()
		if !awaitFor(grace, exited) {
			family.kill()
		}
	})()
	if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) { // which only says that a descendant kept the output open
		return err
	}
	return nil
}

package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/watch"
	"duduclaw.dev/duduclaw/runtime/work"
)

// hostWork queues the work that events start, and runs the queue.
func (a *app) hostWork(_ *cli.Context, h *host) error {
	broker, err := a.approvals(h.log)
	if err != nil {
		return err
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	opener, err := a.opener(h.log)
	if err != nil {
		return err
	}
	queue := work.New(broker, binary, opener.Redactor)
	h.onEvent = queue.Trigger
	h.follow(func(state *watch.State) { queue.Declare(state.Applied) })
	h.run(queue.Run)
	return nil
}

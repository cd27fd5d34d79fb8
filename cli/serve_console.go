package cli

import (
	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/console"
)

func (a *app) hostConsole(c *cli.Context, h *host) (err error) {
	options := console.Options{Gateway: h.gateway}
	if options.Opener, err = a.opener(h.log); err != nil {
		return err
	}
	if options.Approvals, err = a.approvals(h.log); err != nil {
		return err
	}
	if options.Inspector, err = a.inspector(); err != nil {
		return err
	}
	options.Store = options.Approvals.Store
	web, err := console.New(c.Context, options)
	if err != nil {
		return err
	}
	web.Mount(h.routes)
	h.gateway.Listening, h.gateway.HangingUp = web.Listening, web.Forget
	h.follow(web.Follow)
	return web.Forget() // what a killed serve left
}

package cli

import (
	"cmp"
	"fmt"
	"net"
	"reflect"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/gateway"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/watch"
	"duduclaw.dev/duduclaw/schema"
)

func gatewayFlags() []cli.Flag {
	return []cli.Flag{&cli.StringFlag{Name: "bind", Usage: "listen on `ADDR`, in place of gateway.bind", DefaultText: schema.DefaultBind, Action: checkBind}}
}

func checkBind(_ *cli.Context, address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fmt.Errorf("--bind %q is not an address and a port; write it like %q", address, schema.DefaultBind)
	}
	return nil
}

// hostGateway takes the default port only once the config has a use for it, so
// that other homes do not compete for it. Until then any port does, for the console.
func (a *app) hostGateway(c *cli.Context, h *host) error {
	return a.hostGatewayWhen(c, h, func(config *schema.Config) bool {
		return c.IsSet("bind") || len(config.Keys) > 0 || !reflect.ValueOf(config.Gateway).IsZero()
	})
}

func (a *app) hostGatewayWhen(c *cli.Context, h *host, wanted func(*schema.Config) bool) error {
	opener, err := a.opener(h.log)
	if err != nil {
		return err
	}
	audit, err := a.auditor()
	if err != nil {
		return err
	}
	opener.Audit = audit.Grouped()
	ledger, err := a.store()
	if err != nil {
		return err
	}
	g := gateway.New(gateway.Options{Open: opener.Open, Audit: opener.Audit, Routes: h.routes, CallsOnly: c.Bool("no-sse"), Log: h.log})
	outages := reconcile.New(reconcile.Options{Kind: gateway.ServerKind, Reconcile: g.Recheck, Ledger: ledger, Log: h.log})
	g.Changed = outages.Enqueue
	h.gateway, h.opener = g, opener
	listener := gateway.NewListener(g)
	listening := reconcile.New(reconcile.Options{Kind: "gateway", Reconcile: listener.Check, Ledger: ledger, Log: h.log})
	listener.Changed = listening.Enqueue
	h.follow(func(state *watch.State) {
		g.Update(&state.Config, state.Secrets)
		outages.Declare(state.Revision, nil)
		listening.Declare(state.Revision, nil)
		address := gateway.Address{Bind: "127.0.0.1:0"}
		if declared := state.Config.Gateway; wanted(&state.Config) {
			address = gateway.Address{Bind: cmp.Or(c.String("bind"), declared.Bind, schema.DefaultBind), TLS: declared.TLS}
		}
		listener.Move(address)
	})
	h.run(listener.Run)
	h.run(outages.Run)
	h.run(listening.Run)
	return nil
}

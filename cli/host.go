package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"

	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/runtime/gateway"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/watch"
	"duduclaw.dev/duduclaw/schema/home"
)

// A host runs the long-lived components of serve and http-server, and tells
// them of each config that is applied to the home, whoever applies it.
type host struct {
	home  *home.Home
	log   *slog.Logger
	state *watch.State // in force at the start
	// routes is served by the gateway's listener, for whatever is not the gateway's own.
	routes  *http.ServeMux
	gateway *gateway.Gateway // set by the first component
	opener  *bridge.Opener   // the gateway's
	// onEvent, if a component sets it, joins the transaction that stores each new event.
	onEvent store.EventTrigger

	followers []func(*watch.State)
	tasks     []func(context.Context) error
}

// A component wires itself into a host. It starts nothing itself.
type component func(*cli.Context, *host) error

// follow has changed called with the state in force before any task starts,
// and then with each new one, from one goroutine. It must not block.
func (h *host) follow(changed func(*watch.State)) { h.followers = append(h.followers, changed) }

// run has task run until its context ends. An error from it stops the host.
func (h *host) run(task func(context.Context) error) { h.tasks = append(h.tasks, task) }

// host runs components from the applied state until the command is interrupted.
func (a *app) host(c *cli.Context, log *slog.Logger, components ...component) error {
	h := &host{log: log, routes: http.NewServeMux()}
	var err error
	if h.home, err = a.home(); err != nil {
		return err
	}
	if h.state, err = watch.ReadState(h.home); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf(`nothing has been applied to %s yet; run "duduclaw apply" first`, h.home.Dir())
	} else if err != nil {
		return err
	}
	for _, wire := range components {
		if err := wire(c, h); err != nil {
			return err
		}
	}

	announce := func(state *watch.State) {
		for _, changed := range h.followers {
			changed(state)
		}
	}
	announce(h.state)
	group, ctx := errgroup.WithContext(c.Context)
	for _, task := range h.tasks {
		group.Go(func() error { return task(ctx) })
	}
	watch.Follow(ctx, h.home, h.state, log, func(state *watch.State) {
		if storeURL(state) == storeURL(h.state) {
			announce(state)
		} else { // every other process has moved on to the new one
			group.Go(func() error {
				return errors.New("the config now names another store; start this command again to use it")
			})
		}
	})
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func storeURL(state *watch.State) string {
	url, _ := state.Secrets.Resolve(state.Config.Store.Postgres) // the store reports a secret that has no value
	return url
}

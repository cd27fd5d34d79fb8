package cli

import (
	"context"
	"sync"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/events"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/watch"
)

// hostEvents must follow whichever component sets h.onEvent.
func (a *app) hostEvents(_ *cli.Context, h *host) error {
	opener, err := a.opener(h.log)
	if err != nil {
		return err
	}
	state, err := a.store()
	if err != nil {
		return err
	}
	replica, err := ops.ReplicaID(h.home)
	if err != nil {
		return err
	}
	manager := events.New(events.Options{Replica: replica, Store: state, Opener: opener, Audit: opener.Audit, Log: h.log, Trigger: h.onEvent, Claims: ops.SignInClaims})
	h.routes.Handle(events.WebhookPattern, manager)
	h.follow(func(state *watch.State) { manager.Follow(state.Applied) })
	h.run(manager.Run)
	return nil
}

// hostEventStreams passes each new event, whichever process stored it, to its agent's open streams.
func (a *app) hostEventStreams(_ *cli.Context, h *host) error {
	state, err := a.store()
	if err != nil {
		return err
	}
	needed := make(chan struct{})
	need := sync.OnceFunc(func() { close(needed) })
	h.follow(func(applied *watch.State) {
		for _, key := range applied.Config.Keys {
			if len(applied.Config.Agents[key.Agent].Subscriptions) > 0 {
				need()
			}
		}
	})
	h.run(func(ctx context.Context) error {
		select {
		case <-needed:
			events.Relay(ctx, state, h.log, h.gateway.Publish)
		case <-ctx.Done():
		}
		return nil
	})
	return nil
}

package cli

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/gateway"
	"duduclaw.dev/duduclaw/runtime/metrics"
	"duduclaw.dev/duduclaw/runtime/watch"
	"duduclaw.dev/duduclaw/schema"
)

// hostMetrics must follow whichever component sets h.onEvent, and precede hostEvents.
func (a *app) hostMetrics(_ *cli.Context, h *host) error {
	st, err := a.store()
	if err != nil {
		return err
	}
	m, err := metrics.New(h.home, st)
	if err != nil {
		return err
	}
	h.opener.Finished, h.onEvent = m.CallFinished, m.Timing(h.onEvent)
	h.routes.HandleFunc("GET /readyz", m.ServeReady)
	h.routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if _, err := h.gateway.Authorize(r, schema.RoleMember); err != nil {
			gateway.Refuse(w, err)
			return
		}
		m.ServeHTTP(w, r)
	})
	var bind atomic.Pointer[string]
	h.follow(func(state *watch.State) {
		m.Follow(&state.Config)
		bind.Store(&state.Config.Metrics.Bind)
	})
	h.run(func(ctx context.Context) error { return m.Listen(ctx, func() string { return *bind.Load() }, h.log) })
	return nil
}

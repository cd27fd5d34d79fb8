package metrics

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"duduclaw.dev/duduclaw/schema"
)

// Listen serves /metrics and /readyz, with no key, until ctx ends. It asks bind
// every second where to, "" for nowhere. Only the first address must be free.
func (m *Metrics) Listen(ctx context.Context, bind func() string, log *slog.Logger) error {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", m)
	routes.HandleFunc("GET /readyz", m.ServeReady)
	server := &http.Server{Handler: loopbackOnly(routes), ReadTimeout: time.Minute, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn)}
	defer server.Close()
	var socket net.Listener
	var current, reported string
	for tick, first := time.Tick(time.Second), true; ; first = false {
		wanted := bind()
		if wanted != current && socket != nil {
			socket.Close()
			socket, current = nil, ""
		}
		if wanted != current {
			var err error
			switch socket, err = net.Listen("tcp", wanted); {
			case err == nil:
				current = wanted
				log.Info("serving metrics", "url", "http://"+socket.Addr().String()+"/metrics")
				go server.Serve(socket) //nolint:errcheck // it ends when the socket is closed
			case first:
				return fmt.Errorf("metrics cannot %w; choose another metrics.bind", err)
			case wanted != reported:
				reported = wanted
				log.Error("metrics are not served, and their address is tried again", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
	}
}

// loopbackOnly keeps out a page that has had its own name resolve to this machine.
func loopbackOnly(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !schema.IsLoopbackHost((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "this listener answers only to a loopback Host", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	}
}

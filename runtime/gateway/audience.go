package gateway

import (
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/bridge/wire"
)

// audience gets what an upstream says outside any request, and passes on only
// what is certainly meant for a client.
type audience struct{ *upstream }

func (a audience) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	if s := a.key.session; s != nil && request.Method != wire.MethodPing {
		return s.conn.Request(request, caller)
	}
	return wire.Nobody{}.Request(request, caller)
}

func (a audience) Notify(notification *wire.Message) {
	switch method := notification.Method; {
	case a.key.session != nil:
		a.key.session.send(notification)
	case method == wire.NotifyLog:
		p := &a.gateway.pool
		p.mu.Lock()
		candidates := slices.Collect(maps.Keys(a.logging))
		p.mu.Unlock()
		if len(candidates) == 1 {
			candidates[0].Notify(notification)
		}
	case isListChange(notification) || method == wire.NotifyResourceUpdated:
		for _, s := range a.sessions() {
			if method != wire.NotifyResourceUpdated || s.follows(a.key.server, notification) {
				s.send(notification)
			}
		}
	}
}

func isListChange(m *wire.Message) bool { return slices.Contains(listChanges(), m.Method) }

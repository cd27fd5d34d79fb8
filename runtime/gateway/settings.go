package gateway

import (
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

type resource struct{ server, uri string }

// setLogLevel also sets the session apart, as a log names no client.
func (s *mcpSession) setLogLevel(params []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logLevel = params
	s.apart.Store(true)
}

// restore sets a new upstream of the session's own up as the client had it.
func (s *mcpSession) restore(u *upstream) {
	var requests []*wire.Message
	s.mu.Lock()
	if s.logLevel != nil {
		requests = append(requests, wire.NewRequest(wire.MethodSetLogLevel, s.logLevel))
	}
	for followed := range s.followed {
		if followed.server == u.key.server {
			requests = append(requests, wire.NewRequest(wire.MethodSubscribe, rawjson.Set(nil, rawjson.Quote(followed.uri), "uri")))
		}
	}
	s.mu.Unlock()
	for _, request := range requests {
		u.Request(request, wire.OnReply(audience{u}, func(*wire.Message) {})) // a server may not offer it
	}
}

// track keeps count of who follows a resource. It returns the Caller with which
// to pass the request on, or nil if others still need the subscription.
func (s *mcpSession) track(u *upstream, request *wire.Message, caller wire.Caller) wire.Caller {
	about := resource{u.key.server, rawjson.GetText(request.Params, "uri")}
	if request.Method == wire.MethodSubscribe {
		s.setFollowed(about, true)
		return wire.OnReply(caller, func(reply *wire.Message) {
			s.setFollowed(about, reply.Error == nil)
			caller.Reply(reply)
		})
	}
	s.setFollowed(about, false)
	if slices.ContainsFunc(u.sessions(), func(other *mcpSession) bool { return other.follows(u.key.server, request) }) {
		caller.Reply(wire.NewResult(request, []byte("{}")))
		return nil
	}
	return caller
}

func (s *mcpSession) setFollowed(about resource, followed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if followed {
		s.followed[about] = true
	} else {
		delete(s.followed, about)
	}
}

func (s *mcpSession) followedServers() (servers []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for followed := range s.followed {
		servers = append(servers, followed.server)
	}
	return servers
}

// follows reports whether the session is subscribed to the resource that a message names, or to one above it.
func (s *mcpSession) follows(server string, m *wire.Message) bool {
	uri := rawjson.GetText(m.Params, "uri")
	s.mu.Lock()
	defer s.mu.Unlock()
	for followed := range s.followed {
		if followed.server == server && (followed.uri == uri || m.ID == nil && strings.HasPrefix(uri, strings.TrimSuffix(followed.uri, "/")+"/")) {
			return true
		}
	}
	return false
}

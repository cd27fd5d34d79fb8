package session

import (
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	resourceFilter      = "resourceSubscriptions"
	notifyEventsChanged = "notifications/events/list_changed"
)

// A list is something whose changes can be subscribed to.
type list struct{ capability, filter, notification string }

func lists() [4]list {
	return [...]list{
		{"tools", "toolsListChanged", wire.NotifyToolsChanged},
		{"prompts", "promptsListChanged", wire.NotifyPromptsChanged},
		{"resources", "resourcesListChanged", wire.NotifyResourcesChanged},
		{"events", "eventsListChanged", notifyEventsChanged},
	}
}

// Wants reports whether the filter of a subscriptions/listen request asks for a notification.
func Wants(filter []byte, notification *wire.Message) bool {
	for _, list := range lists() {
		if notification.Method == list.notification {
			return rawjson.IsTrue(filter, list.filter)
		}
	}
	return notification.Method == wire.NotifyResourceUpdated && slices.Contains(urisOf(filter), rawjson.GetText(notification.Params, "uri"))
}

func urisOf(filter []byte) (uris []string) {
	for uri := range rawjson.Elements(rawjson.Get(filter, resourceFilter)) {
		uris = append(uris, rawjson.GetText(uri))
	}
	return uris
}

func withURIs(filter []byte, uris []string) []byte {
	if len(uris) == 0 {
		return filter
	}
	quoted := make([][]byte, len(uris))
	for i, uri := range uris {
		quoted[i] = rawjson.Quote(uri)
	}
	return rawjson.Set(filter, rawjson.Array(quoted), resourceFilter)
}

func uriParams(uri string) []byte { return rawjson.Set(nil, rawjson.Quote(uri), "uri") }

// hasSubscriptions reports whether the client waits for something. The lock is held.
func (s *Session) hasSubscriptions() bool { return len(s.subscribed)+len(s.listeners) > 0 }

// resources is every resource that is subscribed to, sorted. The lock is held.
func (s *Session) resources() []string {
	uris := slices.Collect(maps.Keys(s.subscribed))
	for listener := range s.listeners {
		uris = append(uris, urisOf(listener.filter)...)
	}
	slices.Sort(uris)
	return slices.Compact(uris)
}

// publish delivers a notification of change to whoever wants it, and reports whether it was one.
func (s *Session) publish(notification *wire.Message) bool {
	switch notification.Method {
	case wire.NotifyToolsChanged, wire.NotifyPromptsChanged, wire.NotifyResourcesChanged, notifyEventsChanged, wire.NotifyResourceUpdated:
	default:
		return false
	}
	s.mu.Lock()
	listeners, initialized := slices.Collect(maps.Keys(s.listeners)), s.hello != nil
	s.mu.Unlock()
	if initialized || notification.Method != wire.NotifyResourceUpdated {
		s.options.Client.Notify(notification)
	}
	for _, listener := range listeners {
		if listener.acknowledged.Load() && Wants(listener.filter, notification) {
			listener.Notify(notification.WithParam(listener.request.ID, wire.Meta, wire.MetaSubscriptionID))
		}
	}
	return true
}

// restore tells a new link what the client had set up, and the client what it may have missed.
func (l *link) restore() {
	s := l.session
	s.mu.Lock()
	if s.link != l {
		s.mu.Unlock()
		return
	}
	level, uris, listeners, stale := s.logLevel, s.resources(), slices.Collect(maps.Keys(s.listeners)), s.stale
	s.stale = false
	s.mu.Unlock()

	again := func(method string, params []byte) {
		if err := l.ask(method, params); err != nil && l.ctx.Err() == nil {
			s.options.Log.Warn("the server did not take a setting again after reconnecting", "method", method, "error", err)
		}
	}
	if l.era == schema.EraLegacy {
		if level != nil {
			again(wire.MethodSetLogLevel, rawjson.Set(nil, level, "level"))
		}
		for _, uri := range uris {
			again(wire.MethodSubscribe, uriParams(uri))
		}
	} else {
		l.stand(nil)
	}
	for _, listener := range listeners {
		listener.attach(l)
	}
	if stale {
		l.announceMissed(uris)
	}
}

// announceMissed has the client read again whatever may have changed while nobody listened.
func (l *link) announceMissed(uris []string) {
	s := l.session
	for _, list := range lists() {
		if l.offers(list.capability) {
			s.publish(wire.NewNotification(list.notification, nil))
		}
	}
	for _, uri := range uris {
		s.publish(wire.NewNotification(wire.NotifyResourceUpdated, uriParams(uri)))
	}
}

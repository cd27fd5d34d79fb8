package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	// probePatience is how long server/discover is given before initialize is tried too.
	probePatience = 3 * time.Second
	// patience is how long a server that may have stalled is given.
	patience = 10 * time.Second
	// startPatience is how long any server is given. It may have to download itself first.
	startPatience = 3 * time.Minute
)

var (
	errSilent    = errors.New("the server did not answer the handshake; check that it is an MCP server and that it starts")
	errNotModern = errors.New(`the server does not speak revision ` + wire.ModernVersion + `; remove its "era" setting`)
)

// A handshake dials for a link, and finds the era in which the server answers.
type handshake struct {
	*link
	pinned schema.Era
	known  schema.Era // from an earlier link
	likely schema.Era // the client's, which needs no translation
}

func (h *handshake) run() error {
	if err := h.dial(); err != nil {
		return err
	}
	switch {
	case h.pinned == schema.EraLegacy:
		return h.initialize(startPatience)
	case h.pinned == schema.EraModern:
		return h.discover(startPatience)
	case h.known == schema.EraModern:
		return h.either(h.discover, h.initialize)
	case h.known == schema.EraLegacy || h.likely == schema.EraLegacy && !h.session.options.Probe:
		return h.either(h.initialize, h.discover)
	}
	if err := h.probe(); err != nil || h.era == h.likely || !h.speaksLegacy() {
		return err
	}
	_ = h.initialize(patience) // spares the translation; if it fails, the link stays modern
	return nil
}

// dial gives the link a new pipe, in place of any that it had.
func (h *handshake) dial() error {
	h.hangUp()
	h.pipe = nil
	if err := h.ctx.Err(); err != nil {
		return err
	}
	pipe, err := h.session.options.Dial(unrelated{h.link})
	if err == nil {
		h.pipe = pipe
	}
	return err
}

// either tries the second way if the first fails. If both do, the first's error counts.
func (h *handshake) either(first, second func(time.Duration) error) error {
	err := first(startPatience)
	if err == nil || errors.Is(err, errSilent) || isUnreachable(err) {
		return err
	}
	if errors.Is(err, wire.ErrConnectionLost) && h.dial() != nil || second(patience) != nil {
		return err
	}
	return nil
}

// probe asks a server that we know nothing about for the modern era. A legacy
// one may answer with any error, stay silent, stall for good, or exit.
func (h *handshake) probe() error {
	replies := h.post(h.discovery())
	var err error
	select {
	case reply := <-replies:
		if err = h.discovered(reply); err == nil || isUnreachable(err) {
			return err
		}
	case <-time.After(probePatience):
	case <-h.ctx.Done():
		return h.ctx.Err()
	}
	// Silence may only be a slow start, so the same process is asked again.
	if !errors.Is(err, wire.ErrConnectionLost) {
		err = h.initialize(patience)
	}
	if len(replies) > 0 && isModern(<-replies) {
		return h.afresh(h.discover, h.initialize) // a server of both eras has by now chosen the older
	}
	if errors.Is(err, wire.ErrConnectionLost) || errors.Is(err, errSilent) {
		return h.afresh(h.initialize, h.discover)
	}
	return err
}

func (h *handshake) afresh(first, second func(time.Duration) error) error {
	if err := h.dial(); err != nil {
		return err
	}
	return h.either(first, second)
}

// isUnreachable reports whether a request was turned back before any server
// read it, as for want of a sign-in. Another era would fare no better.
func isUnreachable(err error) bool {
	return errors.Is(err, wire.ErrNotRun) && !errors.Is(err, wire.ErrConnectionLost)
}

func (h *handshake) initialize(limit time.Duration) error {
	reply := h.roundTrip(wire.NewRequest(wire.MethodInitialize, h.hello), limit)
	if err := reply.Err(); err != nil {
		return err
	}
	h.era, h.welcome = schema.EraLegacy, reply.Result
	return nil
}

func (h *handshake) discover(limit time.Duration) error {
	return h.discovered(h.roundTrip(h.discovery(), limit))
}

func (h *handshake) discovery() *wire.Message {
	return wire.NewRequest(wire.MethodDiscover, withRevision(nil, h.hello, nil))
}

func (h *handshake) discovered(reply *wire.Message) error {
	if reply.Code() == wire.CodeUnsupportedVersion && isModern(reply) {
		if again := h.roundTrip(h.discovery(), patience); isModern(again) { // the revision may be one that it lists
			reply = again
		}
	}
	switch {
	case isModern(reply):
		h.era, h.welcome = schema.EraModern, reply.Result
		return nil
	case reply.Cause != nil:
		return reply.Cause
	case reply.Error != nil:
		return fmt.Errorf("%w (it said: %w)", errNotModern, reply.Err())
	}
	return errNotModern
}

// isModern reports whether the reply to server/discover names a modern revision.
func isModern(reply *wire.Message) bool {
	versions := rawjson.Get(reply.Result, "supportedVersions")
	if reply.Code() == wire.CodeUnsupportedVersion {
		versions = rawjson.Get(reply.Error, "data", "supported")
	}
	for version := range rawjson.Elements(versions) {
		if rawjson.GetText(version) >= wire.ModernVersion {
			return true
		}
	}
	return false
}

// speaksLegacy reports whether a modern server also offers a legacy revision.
func (h *handshake) speaksLegacy() bool {
	for version := range rawjson.Elements(rawjson.Get(h.welcome, "supportedVersions")) {
		if slices.Contains(LegacyVersions(), rawjson.GetText(version)) {
			return true
		}
	}
	return false
}

// roundTrip never cancels its request, as the protocol forbids that for initialize.
func (h *handshake) roundTrip(request *wire.Message, limit time.Duration) *wire.Message {
	ctx, cancel := context.WithTimeoutCause(h.ctx, limit, errSilent)
	defer cancel()
	select {
	case reply := <-h.post(request):
		return reply
	case <-ctx.Done():
		return wire.NewError(request, context.Cause(ctx))
	}
}

func (h *handshake) post(request *wire.Message) <-chan *wire.Message {
	replies := make(chan *wire.Message, 1)
	h.pipe.Request(request, wire.OnReply(unrelated{h.link}, func(reply *wire.Message) { replies <- reply }))
	return replies
}

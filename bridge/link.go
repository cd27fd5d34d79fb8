package bridge

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"duduclaw.dev/duduclaw/bridge/gate"
	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
)

// A link keeps one connection in step with the files of its agent.
type link struct {
	opener *Opener
	target Target
	files  *agentFiles

	mu         sync.Mutex
	session    *session.Session
	applied    *applied
	terms      *gate.Terms
	definition *Definition
}

func (l *link) connect(client wire.Peer) wire.Pipe {
	definition, err := l.currentDefinition()
	probe := err != nil || definition.Server.IsRemote() // a local server may die of a probe
	connected := session.New(session.Options{Dial: l.dial, Client: client, Probe: probe, Shared: l.target.Shared, Log: l.opener.Log})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.session = connected
	return connected
}

func (l *link) dial(client wire.Peer) (wire.Pipe, error) {
	definition, err := l.currentDefinition()
	if err != nil {
		return nil, wire.Mark(err, wire.ErrNotRun)
	}
	return l.opener.dial(*definition, l.target.Lane, client, l.files.tokens.concealer(l.target.Server))
}

// currentDefinition reads the files without touching the connection, as it is asked while one is made.
func (l *link) currentDefinition() (*Definition, error) {
	now, err := l.files.settled(l.target.Server)
	if err != nil {
		return nil, err
	}
	return now.define(l.target.Agent, l.target.Server)
}

// currentTerms also replaces the connection if the server's definition has changed.
func (l *link) currentTerms() (*gate.Terms, error) {
	now, err := l.files.settled(l.target.Server)
	l.mu.Lock()
	if err == nil && now == l.applied {
		defer l.mu.Unlock()
		return l.terms, nil
	}
	before := l.definition
	l.applied, l.terms, l.definition = nil, nil, nil
	if err == nil {
		err = l.adopt(now)
	}
	terms, after, connected := l.terms, l.definition, l.session
	l.mu.Unlock()
	if connected != nil && after != nil {
		connected.Pin(after.Server.Era)
	}
	if connected != nil && before != nil && !sameConnection(before, after) {
		connected.Reconnect()
	}
	return terms, err
}

// sameConnection ignores what only the gate reads, so that a change to that restarts no server.
func sameConnection(a, b *Definition) bool {
	if b == nil {
		return false
	}
	x, y := *a, *b
	x.Server.Effects, x.Server.TrustReadHints, x.Server.Pin = y.Server.Effects, y.Server.TrustReadHints, y.Server.Pin
	return reflect.DeepEqual(x, y)
}

func (l *link) adopt(now *applied) error {
	definition, err := now.define(l.target.Agent, l.target.Server)
	if err != nil {
		return err
	}
	terms := &gate.Terms{Judge: now.judge, Redactor: now.redactor}
	if id, locked := now.pins[l.target.Server]; locked {
		pins, err := l.opener.Home.ReadPins(id)
		if errors.Is(err, home.ErrDamaged) { // which says what to do
			return err
		} else if err != nil {
			return fmt.Errorf(`the locked tools cannot be read: %w; run "duduclaw apply"`, err)
		}
		if terms.Pins = pins.Tools; terms.Pins == nil {
			terms.Pins = lockfile.Tools{}
		}
	}
	l.applied, l.terms, l.definition = now, terms, definition
	return nil
}

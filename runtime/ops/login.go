package ops

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/home"
)

// The audit events of signing in and out.
const (
	auditConnectStarted = "remote_mcp_connect_started"
	auditConnected      = "remote_mcp_connected"
	auditConnectFailed  = "remote_mcp_connect_failed"
	auditDisconnected   = "remote_mcp_disconnected"
	auditRevocation     = "remote_mcp_token_revocation"
)

// A Login signs one agent in to one remote server, as that is applied. Its
// Server.Auth says which method fits. If that fails with oauth.ErrNoProvider,
// Check tells whether the server works without a sign-in.
type Login struct {
	bridge.Definition
	opener *bridge.Opener
	actor  string
}

// NewLogin prepares a login on behalf of actor.
func NewLogin(opener *bridge.Opener, account oauth.Account, actor string) (*Login, error) {
	definition, err := opener.Define(account.Agent, account.Server)
	if err != nil {
		return nil, err
	} else if !definition.Server.IsRemote() {
		return nil, fmt.Errorf("server %q is not remote, so there is nothing to sign in to", account.Server)
	}
	return &Login{*definition, opener, actor}, nil
}

// Begin starts the authorization code grant and returns the URL for a browser.
// CompleteLogin finishes it, in any process that shares the store.
func (l *Login) Begin(ctx context.Context, redirect string) (string, error) {
	source, err := l.start()
	if err != nil {
		return "", err
	}
	address, err := source.Begin(ctx, redirect, l.actor)
	if err != nil {
		return "", l.Fail(err)
	}
	return address, nil
}

// CompleteLogin finishes the login that callback answers: the address that a
// person pasted, or the URL of a request to our own listener. After
// oauth.ErrStrayCallback the login is still open.
func CompleteLogin(ctx context.Context, opener *bridge.Opener, callback *url.URL) (oauth.Account, oauth.Outcome, error) {
	pending, err := oauth.Claim(ctx, opener.SignIns, callback)
	if err != nil {
		return oauth.Account{}, oauth.Outcome{}, err
	}
	l := &Login{bridge.Definition{Agent: pending.Account.Agent, Name: pending.Account.Server}, opener, pending.Actor}
	outcome, err := l.complete(ctx, pending, callback.Query())
	return pending.Account, outcome, l.finish(err)
}

func (l *Login) complete(ctx context.Context, pending *oauth.PendingLogin, answer url.Values) (oauth.Outcome, error) {
	definition, err := l.opener.Define(l.Agent, l.Name)
	if err != nil {
		return oauth.Outcome{}, err
	}
	source, err := l.opener.TokenSource(*definition)
	if err != nil {
		return oauth.Outcome{}, err
	}
	return source.Complete(ctx, pending, answer)
}

// ByDevice runs the device code grant, and calls show once.
func (l *Login) ByDevice(ctx context.Context, show func(oauth.DevicePrompt)) (oauth.Outcome, error) {
	source, err := l.start()
	if err != nil {
		return oauth.Outcome{}, err
	}
	outcome, err := source.LoginByDevice(ctx, show)
	return outcome, l.finish(err)
}

// AsClient runs the client credentials grant.
func (l *Login) AsClient(ctx context.Context) (oauth.Outcome, error) {
	source, err := l.start()
	if err != nil {
		return oauth.Outcome{}, err
	}
	outcome, err := source.LoginAsClient(ctx)
	return outcome, l.finish(err)
}

// Check connects with the credentials that there are, to see that the server accepts them.
func (l *Login) Check(ctx context.Context) error {
	if l.Server.Auth.OAuth == nil {
		if err := l.audit(auditConnectStarted, ""); err != nil {
			return err
		}
		return l.finish(l.connect(ctx))
	}
	source, err := l.opener.TokenSource(l.Definition)
	if err == nil {
		err = l.connect(ctx)
	}
	if err == nil {
		err = source.NoteAnonymous(ctx)
	}
	return l.finish(err)
}

// connect lists tools too, as many servers let anyone shake hands.
func (l *Login) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, fmt.Errorf("server %q did not answer within a minute", l.Name))
	defer cancel()
	server := l.opener.Connect(l.Definition, wire.Nobody{})
	defer server.Close()
	if err := wire.Initialize(ctx, server); err != nil {
		return err
	}
	_, err := wire.Call(ctx, server, wire.MethodListTools, nil)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeMethodNotFound {
		return nil
	}
	return err
}

func (l *Login) start() (*oauth.Source, error) {
	if err := l.audit(auditConnectStarted, ""); err != nil {
		return nil, err
	}
	source, err := l.opener.TokenSource(l.Definition)
	if err != nil {
		return nil, l.Fail(err)
	}
	return source, nil
}

func (l *Login) finish(err error) error {
	if err != nil {
		return l.Fail(err)
	}
	return l.audit(auditConnected, "")
}

// Fail records that a login came to nothing, and returns cause. Call it for one that was begun and then given up.
func (l *Login) Fail(cause error) error {
	// The cause's own words may hold a URL's path, or whatever a provider says.
	reason := "error"
	switch {
	case errors.Is(cause, oauth.ErrNoProvider):
		return cause // Check has the last word
	case errors.Is(cause, context.Canceled):
		reason = "cancelled"
	case egress.IsRefused(cause):
		reason = "egress_refused"
	case errors.Is(cause, oauth.ErrRefused):
		reason = "provider_refused"
	}
	return errors.Join(cause, l.audit(auditConnectFailed, reason))
}

func (l *Login) audit(event, reason string) error {
	return l.opener.Audit.Record(home.AuditRecord{Event: event, Agent: l.Agent, Server: l.Name, Actor: l.actor, Reason: reason})
}

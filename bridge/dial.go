package bridge

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/bridge/remote"
	"duduclaw.dev/duduclaw/bridge/stdio"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/policy"
)

// dial makes one connection. Each credential that it uses and no secret declares is given to conceal first.
func (o *Opener) dial(d Definition, lane policy.Lane, client wire.Peer, conceal func(tokens ...string)) (wire.Pipe, error) {
	switch {
	case d.Server.IsToolbox():
		return o.Toolbox(d.Agent, lane), nil
	case d.Server.IsRemote():
		pipe, err := o.dialRemote(d, client, conceal)
		if err != nil {
			return nil, wire.Mark(err, wire.ErrNotRun)
		}
		return pipe, nil
	default:
		d, err := o.withEnvFile(d, conceal)
		if err != nil {
			return nil, wire.Mark(err, wire.ErrNotRun)
		}
		return stdio.Start(stdio.Options{Agent: d.Agent, Name: d.Name, Server: d.Server, Secrets: d.Secrets, Client: client, Log: o.Log})
	}
}

func (o *Opener) dialRemote(d Definition, client wire.Peer, conceal func(tokens ...string)) (wire.Pipe, error) {
	options := remote.Options{Name: d.Name, Server: d.Server, Secrets: d.Secrets, Client: client, Log: o.Log}
	if d.Server.Auth.OAuth == nil {
		var err error
		if options.HTTP, err = egress.ForServer(d.Server.Remote, d.Secrets); err != nil {
			return nil, err
		}
		options.RereadBearer = func(ctx context.Context) (string, error) { return o.rereadBearer(ctx, d, conceal) }
		return remote.Dial(options)
	}
	tokens, err := o.TokenSource(d)
	if err != nil {
		return nil, err
	}
	tokens.OnToken = func(token string) { conceal(token) }
	options.HTTP, options.Credentials = tokens.HTTP, tokens
	pipe, err := remote.Dial(options)
	if err != nil {
		return nil, errors.Join(err, tokens.Close())
	}
	return signedInPipe{pipe, tokens}, nil
}

// TokenSource returns the sign-in of a server that uses OAuth, with a guarded client of its own.
func (o *Opener) TokenSource(d Definition) (*oauth.Source, error) {
	if d.Server.Auth.OAuth == nil {
		return nil, fmt.Errorf("server %q does not use OAuth", d.Name)
	}
	client, err := egress.ForServer(d.Server.Remote, d.Secrets)
	if err != nil {
		return nil, err
	}
	return oauth.NewSource(oauth.Options{
		Account: oauth.Account{Agent: d.Agent, Server: d.Name}, Server: d.Server, Secrets: d.Secrets,
		HTTP: client, Store: o.SignIns, Log: o.Log,
	})
}

// rereadBearer serves only a definition that is still the applied one, so that a new token never meets an old URL.
func (o *Opener) rereadBearer(ctx context.Context, d Definition, conceal func(tokens ...string)) (string, error) {
	if current, _ := o.Define(d.Agent, d.Name); o.RereadBearer == nil || !sameConnection(&d, current) {
		return "", nil
	}
	value, err := o.RereadBearer(ctx, d)
	conceal(strings.TrimSpace(value))
	return value, err
}

// A signedInPipe closes its tokens with it, which waits until a rotated one is saved.
type signedInPipe struct {
	wire.Pipe
	tokens *oauth.Source
}

func (p signedInPipe) Close() error {
	p.tokens.Stop() // the goodbye to the server is not worth a refresh
	return errors.Join(p.Pipe.Close(), p.tokens.Close())
}

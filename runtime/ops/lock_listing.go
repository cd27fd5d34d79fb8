package ops

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A listing is what a server offers one account.
type listing struct {
	definition bridge.Definition
	tools      []listedTool
	err        error
}

type listedTool struct {
	lockfile.Tool
	name, description string
}

// listAccounts asks each chosen server that the lock binds, once for each way in which it is granted.
func listAccounts(ctx context.Context, opener *bridge.Opener, loaded *load.Result, chosen func(server string) bool) map[string][]*listing {
	resolver := secrets.Resolver{Dir: loaded.Dir, Keys: secrets.NewKeyring(opener.Home)}
	values := map[string]func() (string, error){}
	for name, secret := range loaded.Config.Secrets {
		values[name] = sync.OnceValues(func() (string, error) { return resolver.Resolve(ctx, name, secret) })
	}
	listings := map[string][]*listing{}
	var group errgroup.Group
	group.SetLimit(8)
	for name, server := range loaded.Config.Servers {
		if !chosen(name) || !server.Pinned() {
			continue
		}
		for _, definition := range accountsOf(loaded.Config, name) {
			l := &listing{definition: definition}
			listings[name] = append(listings[name], l)
			group.Go(func() error {
				if l.err = l.resolve(values); l.err == nil {
					l.err = l.list(ctx, opener)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // each listing has its own error
	return listings
}

// accountsOf gives the distinct definitions of a server. With OAuth, each agent is an account.
func accountsOf(config *schema.Config, name string) (accounts []bridge.Definition) {
	for _, group := range AgentsAlike(config, name) {
		server, _ := config.GrantedServer(group[0], name)
		accounts = append(accounts, bridge.Definition{Agent: group[0], Name: name, Server: server})
	}
	if server := config.Servers[name]; accounts == nil && server.Auth.OAuth == nil {
		return []bridge.Definition{{Name: name, Server: server}}
	}
	return accounts
}

func (l *listing) resolve(values map[string]func() (string, error)) (err error) {
	l.definition.Secrets = schema.SecretValues{}
	for _, name := range l.definition.Server.SecretNames() {
		if l.definition.Secrets[name], err = values[name](); err != nil {
			return fmt.Errorf("secret %s has no value: %w", name, err)
		}
	}
	return nil
}

func (l *listing) list(ctx context.Context, opener *bridge.Opener) error {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("no answer within a minute"))
	defer cancel()
	pipe := opener.Connect(l.definition, wire.Nobody{})
	definitions, err := listEveryTool(ctx, pipe)
	conceal := redact.ForLogs(l.definition.Secrets)
	if err = errors.Join(err, pipe.Close()); err != nil {
		return errors.New(conceal.Replace(err.Error()))
	}
	for _, definition := range definitions {
		digest, err := lockfile.Digest(definition)
		if name := rawjson.GetText(definition, "name"); name != "" && err == nil { // the gate lets no other through
			tool := lockfile.Tool{Annotations: lockfile.HintsOf(definition), Digest: digest}
			l.tools = append(l.tools, listedTool{tool, name, conceal.Replace(rawjson.GetText(definition, "description"))})
		}
	}
	return nil
}

// listEveryTool claims every capability of a client, as some servers offer a tool only to one that can serve it.
func listEveryTool(ctx context.Context, server wire.Peer) ([][]byte, error) {
	if err := wire.InitializeWith(ctx, server, `{"roots":{},"sampling":{},"elicitation":{"form":{},"url":{}}}`); err != nil {
		return nil, err
	}
	definitions, err := wire.ListAll(ctx, server, wire.MethodListTools, "tools", nil)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeMethodNotFound {
		return nil, nil
	}
	return definitions, err
}

package ops

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/compiler/git"
	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// A command may prompt or cost, so readings that bring nothing new are spaced ever wider.
const (
	firstRereadPause   = time.Second
	longestRereadPause = 5 * time.Minute
)

// A Rereader reads a refused secret from its file or command again. It is safe for concurrent use.
type Rereader struct {
	Home *home.Home

	readings sync.Map // *reading by the secret's name
}

// A reading is what a command last gave.
type reading struct {
	sync.Mutex
	source schema.Secret
	value  string
	err    error
	pause  time.Duration
	next   time.Time
}

// Bearer gives the present value of a server's bearer secret, or "" if only an apply can change it.
func (r *Rereader) Bearer(ctx context.Context, d bridge.Definition) (string, error) {
	applied, err := r.Home.ReadApplied()
	if err != nil {
		return "", err
	}
	name := d.Server.Auth.Bearer.Secret
	source := applied.Config.Secrets[name]
	if source.File == "" && len(source.Command) == 0 {
		return "", nil
	}
	// An apply that is under way may have written one of the two files and not the other.
	declared, _ := applied.Config.GrantedServer(d.Agent, d.Name)
	if declared.Auth.Bearer != d.Server.Auth.Bearer || declared.URL != d.Server.URL && !applied.Config.Secrets[declared.URL.Secret].Plain {
		return "", nil
	}
	resolver := secrets.Resolver{Dir: applied.ConfigDir}
	if source.File != "" {
		return resolver.Resolve(ctx, name, source)
	}
	if err := checkCommandsMayRun(applied); err != nil {
		return "", err
	}
	last, _ := r.readings.LoadOrStore(name, new(reading))
	return last.(*reading).renew(ctx, resolver, name, source)
}

// checkCommandsMayRun refuses where the watcher would hold a change: the command's script may not be the one that was applied.
func checkCommandsMayRun(applied *home.Applied) error {
	if branch := git.Branch(applied.ConfigDir); branch != applied.Branch && applied.Branch != "" {
		return fmt.Errorf("its command runs only on the branch %q, which was applied", applied.Branch)
	}
	if agent := workspaceAround([]string{filepath.Join(applied.ConfigDir, "*.cue")}, &applied.Config); agent != "" {
		return fmt.Errorf("agent %q could have edited its command, as its workspace contains the config", agent)
	}
	return nil
}

func (r *reading) renew(ctx context.Context, resolver secrets.Resolver, name string, source schema.Secret) (string, error) {
	r.Lock()
	defer r.Unlock()
	if time.Now().Before(r.next) && reflect.DeepEqual(source, r.source) {
		return r.value, r.err
	}
	value, err := resolver.Resolve(ctx, name, source)
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if value != r.value {
		r.pause = 0
	}
	r.source, r.value, r.err = source, value, err
	r.pause = min(max(2*r.pause, firstRereadPause), longestRereadPause)
	r.next = time.Now().Add(r.pause)
	return value, err
}

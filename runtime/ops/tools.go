package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
)

// A ToolSource says how a server's tools are known.
type ToolSource string

// The sources of a list of tools.
const (
	ToolsFromLock    ToolSource = "lock"
	ToolsFromListing ToolSource = "last listing"
	ToolsFromToolbox ToolSource = "toolbox"
)

// A ToolVerdict is what today's rules say about one tool. It is for display:
// the gate judges each call on what the server says then.
type ToolVerdict struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	// Decision is the best that a call can get.
	policy.Decision
	// Strictest is the worst, where that depends on the arguments.
	Strictest *policy.Decision `json:"strictest,omitzero"`
	Pin       policy.Pin       `json:"pin,omitzero"`
	Source    ToolSource       `json:"source"`
}

// Describe gives the verdict and its grounds in words.
func (t ToolVerdict) Describe() (verdict, by string) {
	switch {
	case t.Basis == policy.ByLock && t.Pin == policy.PinMissing:
		return string(t.Verdict), "the lock file, which lacks it"
	case t.Basis == policy.ByLock:
		return string(t.Verdict), "the lock file, as it has changed"
	case t.Strictest != nil:
		return fmt.Sprintf("%s or %s", t.Verdict, t.Strictest.Verdict), t.DecidedBy() + " or " + t.Strictest.DecidedBy()
	default:
		return string(t.Verdict), t.DecidedBy()
	}
}

// AgentTools is what is known of an agent's tools without asking its servers.
type AgentTools struct {
	Tools    []ToolVerdict
	Servers  []string // all that are granted
	Unlisted []string // those whose tools are not known
}

// KnownTools judges an agent's tools, from the lock file or the last listing.
func KnownTools(h *home.Home, agent string, lane policy.Lane) (*AgentTools, error) {
	rules, err := h.ReadPolicy(agent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, home.NotApplied(agent)
	} else if err != nil {
		return nil, err
	}
	judge, err := policy.Compile(rules.Policy)
	if err != nil {
		return nil, err
	}
	known := &AgentTools{Servers: slices.Sorted(maps.Keys(rules.Servers))}
	for _, server := range known.Servers {
		tools, pins, source, err := toolsOf(h, rules, server)
		if err != nil {
			return nil, err
		}
		if source == "" {
			known.Unlisted = append(known.Unlisted, server)
		}
		for _, name := range slices.Sorted(maps.Keys(tools)) {
			tool := tools[name]
			call := policy.Call{Server: server, Tool: name, Hints: &tool.Annotations, Lane: lane}
			if pins != nil {
				call.Pin = pins.Tools.Check(name, tool)
			}
			verdict := ToolVerdict{Server: server, Tool: name, Decision: judge.Loosest(call), Pin: call.Pin, Source: source}
			if strictest := judge.Strictest(call); strictest.Verdict != verdict.Verdict {
				verdict.Strictest = &strictest
			}
			known.Tools = append(known.Tools, verdict)
		}
	}
	return known, nil
}

// toolsOf lays the last listing over the lock, so that drift shows. The source is "" if there is neither.
func toolsOf(h *home.Home, rules *home.AgentPolicy, server string) (tools lockfile.Tools, pins *home.Pins, source ToolSource, err error) {
	tools = lockfile.Tools{}
	if rules.Servers[server].Toolbox {
		for name := range policy.ToolboxEffects() {
			tools[name] = lockfile.Tool{}
		}
		return tools, nil, ToolsFromToolbox, nil
	}
	listed, err := h.ReadListing(rules.Agent, server)
	if err == nil { // a damaged listing is as good as none, and the next one replaces it
		source = ToolsFromListing
	}
	if id, locked := rules.Pins[server]; locked {
		if pins, err = h.ReadPins(id); err != nil {
			return nil, nil, "", err
		}
		if maps.Copy(tools, pins.Tools); len(tools) > 0 {
			source = ToolsFromLock
		}
	}
	maps.Copy(tools, listed)
	return tools, pins, source, nil
}

// RefreshListing asks a server for its tools, so that KnownTools has them.
func RefreshListing(ctx context.Context, opener *bridge.Opener, agent, server string) error {
	// That leaves a launcher such as npx time to fetch its server.
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("no answer within a minute"))
	defer cancel()
	pipe := opener.Open(bridge.Target{Agent: agent, Server: server, Lane: policy.Normal, Client: wire.Nobody{}})
	err := wire.Initialize(ctx, pipe)
	if err == nil {
		_, err = wire.Call(ctx, pipe, wire.MethodListTools, nil)
	}
	return errors.Join(err, pipe.Close()) // closing waits until the listing is kept
}

// RefreshListings is RefreshListing for several servers at once. One that fails holds up no other.
func RefreshListings(ctx context.Context, opener *bridge.Opener, agent string, servers []string) error {
	failures := make([]error, len(servers))
	var listings sync.WaitGroup
	for i, server := range servers {
		listings.Go(func() {
			if err := RefreshListing(ctx, opener, agent, server); err != nil {
				failures[i] = fmt.Errorf("cannot list the tools of %s: %w", server, err)
			}
		})
	}
	listings.Wait()
	return errors.Join(failures...)
}

// Package launch starts an agent's client with only its gated servers.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/runtime/chat"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

// The audit events of a launch.
const (
	EventStarted         = "run_started"
	EventEntryDropped    = "third_party_remote_entry_dropped"
	EventNoGateConfig    = "third_party_gate_config_unavailable"
	EventLaneUnsupported = "explore_lane_unsupported"
)

const maxNameRecorded = 100

// A Run is one start of an agent's client.
type Run struct {
	Opener *bridge.Opener
	Agent  string
	Lane   policy.Lane
	Prompt string // empty for an interactive session

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Start runs the client to its end. If that fails, the error is an *exec.ExitError.
func (r Run) Start(ctx context.Context) error {
	applied, bundle, err := r.read()
	if err != nil {
		return r.refuse(EventNoGateConfig, err)
	}
	agent := applied.Config.Agents[r.Agent]
	runtime := agent.Runtime.OrDefault()
	if r.Lane == policy.Explore && !runtime.CanExplore() {
		return r.refuse(EventLaneUnsupported,
			fmt.Errorf("the own tools of %s cannot be held to reading; for the explore lane, use runtime claude, codex, gemini, opencode or openai-compat", runtime))
	}
	if runtime == schema.RuntimeOpenAICompat {
		return r.chat(ctx, agent, bundle)
	}
	client, err := r.prepare(ctx, applied)
	defer client.cleanUp()
	if err != nil {
		return r.refuse(EventNoGateConfig, err)
	}
	slices.Sort(client.dropped)
	for _, name := range slices.Compact(client.dropped) {
		r.Opener.Log.Warn("leaving out an entry that bypasses the gate", "entry", name)
		if err := r.record(home.AuditRecord{Event: EventEntryDropped, Server: text.Clip(name, maxNameRecorded)}); err != nil {
			return err
		}
	}
	if err := r.record(home.AuditRecord{Event: EventStarted, Reason: string(runtime)}); err != nil {
		return err
	}
	return client.run(ctx)
}

// read fails unless the gate has all that it needs for the agent.
func (r Run) read() (*home.Applied, *home.Bundle, error) {
	h := r.Opener.Home
	applied, err := h.ReadAppliedFor(r.Agent)
	if errors.Is(err, fs.ErrNotExist) {
		applied = new(home.Applied)
	} else if err != nil {
		return nil, nil, err
	}
	if _, declared := applied.Config.Agents[r.Agent]; !declared {
		return nil, nil, fmt.Errorf("%w%s", home.NotApplied(r.Agent), text.DidYouMean(r.Agent, slices.Collect(maps.Keys(applied.Config.Agents))))
	}
	for server := range applied.Config.Agents[r.Agent].Servers {
		if _, err := r.Opener.Define(r.Agent, server); err != nil {
			return nil, nil, err
		}
	}
	bundle, err := h.ReadBundle(r.Agent)
	return applied, bundle, err
}

func (r Run) record(record home.AuditRecord) error {
	record.Agent, record.Lane = r.Agent, string(r.Lane)
	return r.Opener.Audit.Record(record)
}

func (r Run) refuse(event string, cause error) error {
	_ = r.record(home.AuditRecord{Event: event, Outcome: "refused"}) // nothing starts either way, and the cause matters more
	return fmt.Errorf("nothing was started (%s): %w", event, cause)
}

func (r Run) chat(ctx context.Context, agent schema.Agent, bundle *home.Bundle) error {
	if r.Prompt == "" {
		return fmt.Errorf("runtime %s has no interactive session; give a prompt with -p", agent.Runtime)
	} else if bundle.Model == nil {
		return r.refuse(EventNoGateConfig, errors.New(`the agent's model is not applied; run "duduclaw apply"`))
	}
	if err := r.record(home.AuditRecord{Event: EventStarted, Reason: string(agent.Runtime)}); err != nil {
		return err
	}
	servers := make(map[string]wire.Peer, len(agent.Servers))
	for name := range agent.Servers {
		pipe := r.Opener.Open(bridge.Target{Agent: r.Agent, Server: name, Lane: r.Lane, Client: wire.Nobody{}})
		defer pipe.Close()
		servers[name] = pipe
	}
	return chat.Chat{Model: *bundle.Model, Secrets: bundle.Secrets, Servers: servers, Log: r.Opener.Log}.Run(ctx, r.Prompt, r.Stdout)
}

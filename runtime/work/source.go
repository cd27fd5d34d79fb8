package work

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
)

// rules are an applied config, made ready for matching events.
type rules struct {
	*home.Applied
	automations      schema.Triggers
	responsibilities map[string]schema.Triggers // by agent
	sources          []string                   // of both
}

func compile(applied *home.Applied) (r *rules, err error) {
	r = &rules{Applied: applied, responsibilities: map[string]schema.Triggers{}}
	for name := range applied.Config.Automations {
		r.sources = append(r.sources, path.Join(store.SourceAutomation, name))
	}
	for agent, declared := range applied.Config.Agents {
		conditions := map[string]*policy.Condition{}
		for name, responsibility := range declared.Responsibilities {
			if r.sources = append(r.sources, path.Join(store.SourceResponsibility, agent, name)); responsibility.When != nil {
				conditions[name] = responsibility.When
			}
		}
		if r.responsibilities[agent], err = schema.CompileTriggers(conditions); err != nil {
			return nil, err
		}
	}
	r.automations, err = applied.Config.AutomationTriggers()
	return r, err
}

// Trigger queues the work that an event starts. It is a store.EventTrigger.
func (q *Queue) Trigger(ctx context.Context, tx *store.Tx, e store.Event) error {
	r := q.rules.Load()
	if len(r.automations) == 0 && len(r.responsibilities[e.Agent]) == 0 {
		return nil
	}
	// Conditions see the data as it was sent, so that redacting or cutting it changes no firing.
	event := schema.Event{Server: e.Server, Name: e.Name, Agent: e.Agent, Subscription: e.Subscription, Lane: e.Lane, Suspicious: e.Suspicious, Data: e.Sent}
	document := event.Document()
	var started []store.Work
	for _, name := range r.automations.Fired(document) {
		started = append(started, r.source(store.SourceAutomation+"/"+name).work())
	}
	for _, name := range r.responsibilities[e.Agent].Fired(document) {
		wake := r.source(path.Join(store.SourceResponsibility, e.Agent, name))
		if w := wake.work(); !wake.ended() {
			if e.Lane != policy.Normal {
				w.Status, w.Reason = store.WorkDropped, "explore_lane"
			}
			started = append(started, w)
		}
	}
	event.Data = e.Data
	for _, w := range started {
		w.Agent, w.Lane, w.EventID = cmp.Or(w.Agent, e.Agent), cmp.Or(e.Lane, policy.Explore), e.ID
		w.Input = string(event.Document()) + "\n"
		if err := tx.AddWorkQuickly(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

// A source is what queues work, as the config in force has it. If declared,
// it is an automation, a responsibility, or one agent's handing work to another.
type source struct {
	*rules
	key                    string
	declared               bool
	action, agent, channel string // a message has no agent

	automation     schema.Automation
	responsibility *schema.Responsibility
	sender         string
}

func (r *rules) source(key string) source {
	s := source{rules: r, key: key}
	kind, name, _ := strings.Cut(key, "/")
	first, second, _ := strings.Cut(name, "/")
	switch kind {
	case store.SourceAutomation:
		s.automation, s.declared = r.Config.Automations[name]
		s.action, s.agent, s.channel = s.automation.Action()
	case store.SourceResponsibility:
		s.action, s.agent = store.ActionWake, first
		if responsibility, ok := r.Config.Agents[first].Responsibilities[second]; ok {
			s.declared, s.responsibility = true, &responsibility
		}
	case store.SourceDelegation:
		s.action, s.sender, s.agent = store.ActionSend, first, second
		_, s.declared = r.Config.Agents[first].DelegatesTo[second]
		s.declared = s.declared || !r.Runs(first) // then the sender's host checked it
	}
	if _, here := r.Config.Agents[s.agent]; s.agent != "" && !here {
		s.declared = false
	}
	return s
}

func (s source) work() store.Work {
	return store.Work{Source: s.key, Action: s.action, Agent: s.agent, Channel: s.channel, Status: store.WorkQueued}
}

// end is when a responsibility stops. One whose date cannot be read has stopped.
func (s source) end() time.Time {
	end, _ := s.responsibility.End()
	return end
}

func (s source) ended() bool { return s.responsibility != nil && !time.Now().Before(s.end()) }

func (s source) timeout() time.Duration {
	timeout := s.Config.Work.Timeout.Or(30 * time.Minute)
	if s.responsibility != nil {
		return s.responsibility.Timeout.Or(timeout)
	}
	return timeout
}

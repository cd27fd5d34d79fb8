package toolbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/runtime/channel"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
)

// declaredTools are about what the applied config declares.
func (t *Toolbox) declaredTools() []tool {
	return []tool{{
		"skill_list", "List the skills: written instructions for particular jobs.", nil,
		t.listing("skills", func(config *schema.Config) []object {
			return describe(config.Skills, func(name string) object { return object{"description": config.Skills[name].Description} })
		}),
	}, {
		"skill_read", "Read a skill's instructions.", params{"name": required("The skill's name", nameLength)}, t.readSkill,
	}, {
		"list_agents", "List the agents and the servers that each may use.", nil,
		t.listAgents,
	}, {
		"agent_status", "Show an agent's servers, and how many tasks it has in hand.",
		params{"agent_id": optional("An agent's name; the default is yourself", nameLength)}, t.agentStatus,
	}, {
		"channel_status", "List the channels, and whether each is set up. It sends nothing.", nil,
		t.listing("channels", func(config *schema.Config) []object {
			return describe(config.Channels, func(name string) object {
				found, err := channel.Find(t.home, config, name)
				if err != nil {
					return object{"ready": false}
				}
				return object{"ready": true, "format": found.Format, "max_characters": found.Limit()}
			})
		}),
	}, {
		"send_message", "Send a message to people, on a channel. Mentions in it are made inert.",
		params{"channel": required("A name from channel_status", nameLength), "text": required("The message", bodyLength),
			"chat_id": optional("Not used: a channel is one chat", nameLength)},
		t.sendMessage,
	}}
}

// config is read for each call, so that an apply takes effect at once. Of the agents, it may have only the one named.
func (t *Toolbox) config(agent string) (*schema.Config, error) {
	applied, err := t.home.ReadAppliedFor(agent)
	if err != nil {
		return nil, err
	}
	return &applied.Config, nil
}

func (t *Toolbox) listing(member string, list func(*schema.Config) []object) func(context.Context, arguments) (any, error) {
	return func(context.Context, arguments) (any, error) {
		config, err := t.config(t.agent)
		if err != nil {
			return nil, err
		}
		return object{member: list(config)}, nil
	}
}

// describe lists a section of the config by name.
func describe[T any](section map[string]T, details func(name string) object) []object {
	var all []object
	for _, name := range slices.Sorted(maps.Keys(section)) {
		entry := details(name)
		entry["name"] = name
		all = append(all, entry)
	}
	return all
}

func (t *Toolbox) listAgents(context.Context, arguments) (any, error) {
	applied, err := t.home.ReadApplied()
	if err != nil {
		return nil, err
	}
	agents := applied.Config.Agents
	return object{"agents": describe(agents, func(name string) object { return describeAgent(agents[name]) })}, nil
}

func describeAgent(agent schema.Agent) object {
	return object{"runtime": agent.Runtime.OrDefault(), "servers": slices.Sorted(maps.Keys(agent.Servers)), "delegates_to": slices.Sorted(maps.Keys(agent.DelegatesTo))}
}

func (t *Toolbox) readSkill(_ context.Context, args arguments) (any, error) {
	config, err := t.config(t.agent)
	if err != nil {
		return nil, err
	}
	skill, ok := config.Skills[args.text("name")]
	if !ok {
		return nil, naming(store.ErrNotFound, "skill", args.text("name"), "skill_list")
	}
	content, err := skill.Read()
	return object{"name": args.text("name"), "content": content}, err
}

func (t *Toolbox) findAgent(name string) (schema.Agent, error) {
	config, err := t.config(name)
	if err != nil {
		return schema.Agent{}, err
	}
	agent, ok := config.Agents[name]
	if !ok {
		return agent, naming(store.ErrNotFound, "agent", name, "list_agents")
	}
	return agent, nil
}

func (t *Toolbox) agentStatus(ctx context.Context, args arguments) (any, error) {
	name := cmp.Or(args.text("agent_id"), t.agent)
	agent, err := t.findAgent(name)
	if err != nil {
		return nil, err
	}
	status, counts := describeAgent(agent), object{}
	for _, state := range []string{todo, inProgress, blocked} {
		count, err := t.store.CountTasks(ctx, state, name)
		if err != nil {
			return nil, err
		}
		counts[state] = count
	}
	if status["name"], status["tasks"] = name, counts; name == t.agent {
		status["lane"] = t.lane
	}
	return status, nil
}

func (t *Toolbox) sendMessage(ctx context.Context, args arguments) (any, error) {
	if args.text("chat_id") != "" {
		return nil, errors.New("a channel is one chat, so chat_id cannot choose another; leave it out")
	}
	config, err := t.config(t.agent)
	if err != nil {
		return nil, err
	}
	to, err := channel.Find(t.home, config, args.text("channel"))
	if err != nil {
		return nil, err
	}
	return object{"sent": to.Name}, to.Send(ctx, t.agent, args.text("text"))
}

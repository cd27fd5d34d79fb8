package metrics

import (
	"context"
	"sync"
	"sync/atomic"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// undeclared labels what the config does not name. Anyone may ask for any name, and each series stays for good.
const undeclared = "(undeclared)"

// counters come from the audit log, at each scrape. So they cost a call
// nothing, and include the calls of the home's stdio bridges.
type counters struct {
	home   *home.Home
	config atomic.Pointer[schema.Config]

	mu            sync.Mutex
	position      home.AuditPosition
	calls, events map[labels]int64
}

func (c *counters) write(ctx context.Context, p *page) error {
	const batch = 4096
	c.mu.Lock()
	defer c.mu.Unlock()
	for more := true; more; {
		records, position, err := c.home.AuditAfter(ctx, c.position, batch)
		if err != nil {
			return err
		}
		for _, record := range records {
			c.count(record)
		}
		c.position, more = position, len(records) == batch
	}
	p.family("duduclaw_calls_total", "counter", "Calls that the gate judged, in any process of this home.", c.calls)
	p.family("duduclaw_events_total", "counter", "New events that this home stored.", c.events)
	return nil
}

func (c *counters) count(r home.AuditRecord) {
	agent, known := c.config.Load().Agents[r.Agent]
	if !known {
		r.Agent = undeclared
	}
	if _, granted := agent.Servers[r.Server]; !granted {
		r.Server = undeclared
	}
	switch count := int64(max(r.Count, 1)); r.Event {
	case "third_party_tool_called":
		c.calls[label("agent", r.Agent, "server", r.Server, "verdict", r.Verdict, "outcome", "sent")] += count
	case "third_party_tool_refused":
		c.calls[label("agent", r.Agent, "server", r.Server, "verdict", r.Verdict, "outcome", "refused")] += count
	case "mcp_event_delivered":
		c.events[label("agent", r.Agent, "server", r.Server)] += count
	}
}

// Package permission says what a change to a config lets agents do that they
// could not, and the reverse. It is pure, and it is conservative: whatever is
// not provably as strict as before counts as loosened.
package permission

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/text"
)

// A State is one side of a comparison.
type State struct {
	Config *schema.Config
	Locks  map[string]lockfile.Tools // has an entry for each server that is locked
	// Values tells the values of secrets apart, by name. Only a difference counts, and "" is no value.
	Values map[string]string
}

// StateOf is the state that a config and its lock file, which may be nil, declare.
func StateOf(config *schema.Config, lock *lockfile.File) State {
	state := State{Config: config, Locks: map[string]lockfile.Tools{}}
	for name, server := range config.Servers {
		if lock != nil && server.Pinned() {
			state.Locks[name] = lock.Servers[name]
		}
	}
	return state
}

// A Diff is the difference in what agents may do.
type Diff struct {
	Loosened  []Change `json:"loosened"`
	Tightened []Change `json:"tightened"`
}

// A Change is one difference, and the agents that it is one for.
type Change struct {
	Agents []string `json:"agents,omitempty"` // none where it is to the config as a whole
	Difference
}

// A Difference is in one tool, grant, secret, host or setting.
type Difference struct {
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject"`
	Before  string `json:"before"`
	After   string `json:"after"`
	Note    string `json:"note,omitzero"`
}

// A Kind says what a difference is in.
type Kind string

// The kinds.
const (
	KindServer  Kind = "server"
	KindHost    Kind = "host"
	KindSecret  Kind = "secret"
	KindSetting Kind = "setting"
	KindTool    Kind = "tool"
)

// none is the state of what is not there.
const none = "none"

type finding struct {
	Difference
	loosened bool
}

// A comparison gathers findings, and keeps what agents with like policies share.
type comparison struct {
	before, after *side
	agents        map[finding][]string
	tools         map[[2]string]*toolGroup // by the keys of the terms before and after
	definitions   map[string]*definitionDiff
	samples       map[string][]sample
}

// A toolGroup is the agents whose terms with one server change alike.
type toolGroup struct {
	before, after terms
	agents        []string
}

// Compare says what changes from one state to another. Both must have passed the loader's checks.
func Compare(before, after State) (*Diff, error) {
	c := &comparison{
		before: newSide(before), after: newSide(after), agents: map[finding][]string{},
		tools: map[[2]string]*toolGroup{}, definitions: map[string]*definitionDiff{}, samples: map[string][]sample{},
	}
	unchanged := map[string]bool{} // the servers that nothing outside an agent changes for
	if reflect.DeepEqual(before.Config.Guardrails, after.Config.Guardrails) {
		for name, server := range after.Config.Servers {
			unchanged[name] = reflect.DeepEqual(before.Config.Servers[name], server) && c.sameLock(name)
		}
	}
	for _, name := range keysOfBoth(before.Config.Agents, after.Config.Agents) {
		c.compareAgent(name, unchanged)
	}
	for _, group := range c.tools {
		findings, err := c.compareTools(group.before, group.after)
		if err != nil {
			return nil, err
		}
		c.add(findings, group.agents...)
	}
	c.add(c.compareSettings())
	return c.diff(), nil
}

func (c *comparison) sameLock(server string) bool {
	before, wasLocked := c.before.Locks[server]
	after, isLocked := c.after.Locks[server]
	return wasLocked == isLocked && maps.Equal(before, after)
}

func (c *comparison) compareAgent(name string, unchanged map[string]bool) {
	before, after := c.before.Config.Agents[name], c.after.Config.Agents[name]
	_, remains := c.after.Config.Agents[name]
	same := reflect.DeepEqual(before, after)
	if !same && remains {
		c.add(compareAgentSettings(before, after), name)
	}
	servers := keysOfBoth(before.Servers, after.Servers)
	if same && !slices.ContainsFunc(servers, func(server string) bool { return !unchanged[server] }) {
		return
	}
	c.compareGrants(name, servers)
	rulesBefore, rulesAfter := c.before.rulesOf(before.ActionRules), c.after.rulesOf(after.ActionRules)
	for server := range after.Servers {
		was, is := c.before.termsOf(name, server, rulesBefore), c.after.termsOf(name, server, rulesAfter)
		key := [2]string{was.key, is.key}
		if c.tools[key] == nil {
			c.tools[key] = &toolGroup{before: was, after: is}
		}
		c.tools[key].agents = append(c.tools[key].agents, name)
	}
}

func (c *comparison) add(findings []finding, agents ...string) {
	for _, f := range findings {
		c.agents[f] = append(c.agents[f], agents...)
	}
}

func (c *comparison) diff() *Diff {
	d := new(Diff)
	for f, agents := range c.agents {
		slices.Sort(agents)
		if change := (Change{slices.Compact(agents), f.Difference}); f.loosened {
			d.Loosened = append(d.Loosened, change)
		} else {
			d.Tightened = append(d.Tightened, change)
		}
	}
	order := []Kind{KindServer, KindHost, KindSecret, KindSetting, KindTool}
	for _, changes := range [][]Change{d.Loosened, d.Tightened} {
		slices.SortFunc(changes, func(a, b Change) int {
			return cmp.Or(slices.Index(order, a.Kind)-slices.Index(order, b.Kind),
				slices.Compare([]string{a.Subject, a.Note, a.Before, a.After}, []string{b.Subject, b.Note, b.Before, b.After}))
		})
	}
	return d
}

// Name is the subject, with its kind unless that goes without saying.
func (d Difference) Name() string {
	if d.Kind == KindTool || d.Kind == KindSetting {
		return d.Subject
	}
	return fmt.Sprintf("%s %s", d.Kind, d.Subject)
}

// NameAgents lists a few agents, and counts the rest.
func NameAgents(agents []string) string {
	const shown = 3
	if len(agents) <= shown+1 {
		return strings.Join(agents, ", ")
	}
	return strings.Join(agents[:shown], ", ") + " and " + text.Count(len(agents)-shown, "other")
}

func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.AppendSeq(make([]string, 0, len(a)+len(b)), maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

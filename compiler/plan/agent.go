package plan

import (
	"errors"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// agentWork is what an apply does in one agent's directory.
type agentWork struct {
	// The rules are written before the bundle, less any server that the bundle
	// is about to change, and in full after it. So a crash never leaves old rules
	// on a new server, nor new rules on an old one. Either may be nil.
	earlyPolicy, latePolicy *write
	policyChange            FileChange

	bundle  *sealedFile
	entries entriesWork
}

func (p *planner) planAgents() error {
	names := slices.Sorted(maps.Keys(p.next.Config.Agents))
	p.agents = make([]*agentWork, len(names))
	err := inParallel(len(names), runtime.GOMAXPROCS(0), func(i int) (err error) {
		p.agents[i], err = p.planAgent(names[i])
		return err
	})
	if err != nil {
		return err
	}
	for i, agent := range p.agents {
		if agent.policyChange.Path != "" {
			p.plan.Files = append(p.plan.Files, agent.policyChange)
		}
		agent.bundle.report(p.plan)
		if p.adopt(agent.entries); agent.entries.problem != "" {
			p.next.Entries[p.Home.EntriesPath(names[i])] = agent.entries.owned
		}
	}
	return nil
}

func (p *planner) planAgent(name string) (work *agentWork, err error) {
	work = new(agentWork)
	if work.bundle, err = p.compareSealed(p.Home.BundlePath(name), func() (any, bool) { return p.bundleOf(name) }); err != nil {
		return nil, err
	}
	wanted := clients.Wanted{Launches: p.host().Launches(&p.next.Config, name), Owned: p.ownedInHome(name)}
	work.entries = p.planEntries(p.Home.EntriesPath(name), clients.InHome(), name, wanted)
	return work, p.planPolicy(name, work)
}

func (p *planner) ownedInHome(agent string) []string {
	if owned, listed := p.previous.Entries[p.Home.EntriesPath(agent)]; listed {
		return owned
	}
	return slices.Collect(maps.Keys(p.previous.Config.Agents[agent].Servers))
}

func policyOf(applied *home.Applied, agent string) home.AgentPolicy {
	policy := home.AgentPolicy{
		Version: home.FormatVersion,
		Agent:   agent,
		Policy:  applied.Config.PolicyOf(agent),
		Pins:    make(map[string]string),
		Redact:  applied.Config.Agents[agent].Redact,
	}
	for server := range policy.Servers {
		if id, ok := applied.Pins[server]; ok {
			policy.Pins[server] = id
		}
	}
	return policy
}

func (p *planner) planPolicy(agent string, work *agentWork) error {
	policy := policyOf(p.next, agent)
	data, err := home.Encode(policy)
	if err != nil {
		return err
	}
	found, err := observe(p.Home.PolicyPath(agent))
	if err != nil || found.is(data, home.FileMode) {
		return err
	}
	if work.policyChange, err = p.policyChange(agent, found); err != nil {
		return err
	}
	full := &write{found, data, home.FileMode}
	if !found.exists() {
		work.latePolicy = full
		return nil
	}
	unsettled, err := unsettledServers(work.bundle)
	if len(unsettled) == 0 {
		work.earlyPolicy = full
		return err
	}
	for _, server := range unsettled {
		delete(policy.Servers, server)
	}
	data, err = home.Encode(policy)
	work.earlyPolicy, work.latePolicy = &write{found, data, home.FileMode}, full
	return err
}

// unsettledServers lists the servers that a bundle holds in another form than it should.
func unsettledServers(file *sealedFile) ([]string, error) {
	if !file.outdated {
		return nil, nil
	}
	bundle, _ := file.content()
	wanted, err := json.Marshal(bundle, json.Deterministic(true))
	var servers []string
	rawjson.EachDifference(rawjson.Get(file.opened, "servers"), rawjson.Get(wanted, "servers"), func(name string, _, wanted []byte) {
		if wanted != nil {
			servers = append(servers, name)
		}
	})
	return servers, err
}

// policyChange says how a policy that is to be written differs from what the last apply left.
func (p *planner) policyChange(agent string, found observed) (FileChange, error) {
	change := found.change()
	held, readErr := home.Decode[home.AgentPolicy](found.path, found.data)
	if errors.Is(readErr, home.ErrNewer) {
		return change, readErr
	}
	if _, applied := p.previous.Config.Agents[agent]; !applied {
		return change, nil
	}
	switch {
	case !found.exists():
		change.Drift = driftDeleted
	case readErr != nil:
		change.Drift = driftDamaged
	case !found.hasMode(home.FileMode):
		change.Drift = driftMode
	default:
		now, errNow := json.Marshal(held, json.Deterministic(true))
		left, errLeft := json.Marshal(policyOf(p.previous, agent), json.Deterministic(true))
		if change.Fields = diffFields("", now, left); len(change.Fields) > 0 {
			change.Drift = driftEdited
		}
		return change, errors.Join(errNow, errLeft)
	}
	return change, nil
}

// planRemovedAgents goes by the directories, as a crash may have kept an agent out of applied.json.
func (p *planner) planRemovedAgents() error {
	dirs, err := readDir(filepath.Dir(p.Home.AgentDir("any")))
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		name := dir.Name()
		if _, declared := p.next.Config.Agents[name]; declared || dir.Type().IsRegular() {
			continue
		}
		if err := errors.Join(p.remove(&p.revocations, p.Home.PolicyPath(name)), p.remove(&p.revocations, p.Home.BundlePath(name))); err != nil {
			return err
		}
		p.adopt(p.planEntries(p.Home.EntriesPath(name), clients.InHome(), "", clients.Wanted{Owned: p.ownedInHome(name)}))
	}
	return nil
}

package console

import (
	"cmp"
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/policy"
)

// The part of the matrix that one page shows. Only those agents are judged, so its time does not grow with the config.
const (
	matrixAgents = 6
	matrixTools  = 200
)

type matrixRow struct {
	Server, Tool string
	Effect       policy.Effect // for the first agent; a cell says if its own differs
	Cells        []*matrixCell // nil where the agent lacks the tool
}

type matrixCell struct {
	ops.ToolVerdict
	By string
}

func (v *visit) tools() error {
	lane, err := policy.ParseLane(v.query("lane"))
	if err != nil {
		return err
	}
	wantedAgent, wantedServer, wantedTool := v.query("agent"), v.query("server"), v.query("tool")
	agents, pages := paginate(v, matrixAgents, slices.DeleteFunc(v.agents(), func(agent string) bool {
		_, granted := v.state.Config.Agents[agent].Servers[wantedServer]
		return !matches(wantedAgent, agent) || wantedServer != "" && !granted
	}))
	rows := map[[2]string]*matrixRow{}
	var unlisted []byServer
	for column, agent := range agents {
		known, err := ops.KnownTools(v.Opener.Home, agent, lane)
		if err != nil {
			return err
		}
		for _, server := range known.Unlisted {
			if wantedServer == "" || server == wantedServer {
				unlisted = append(unlisted, byServer{byAgent{agent}, server})
			}
		}
		for _, tool := range known.Tools {
			if wantedServer != "" && tool.Server != wantedServer || !matches(wantedTool, tool.Tool) {
				continue
			}
			key := [2]string{tool.Server, tool.Tool}
			if rows[key] == nil {
				rows[key] = &matrixRow{tool.Server, tool.Tool, tool.Effect, make([]*matrixCell, len(agents))}
			}
			_, by := tool.Describe()
			rows[key].Cells[column] = &matrixCell{tool, by}
		}
	}
	sorted := slices.SortedFunc(maps.Values(rows), func(a, b *matrixRow) int { return cmp.Or(cmp.Compare(a.Server, b.Server), cmp.Compare(a.Tool, b.Tool)) })
	return v.show("tools", "Tools", object{
		"Agents": agents, "Pages": pages, "Servers": v.serverNames(), "Unlisted": unlisted,
		"Rows": sorted[:min(len(sorted), matrixTools)], "Omitted": max(0, len(sorted)-matrixTools),
	})
}

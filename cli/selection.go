package cli

import (
	"slices"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/schema/home"
)

func agentGlobFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "agent", Usage: "run only the agents that match `GLOB` on this host; the home remembers it, and '*' means all"}
}

// selection is what -t and --agent say, and for either that is not given, what the home remembers.
func (a *app) selection(c *cli.Context) (home.Selection, error) {
	h, err := a.home()
	if err != nil {
		return home.Selection{}, err
	}
	claim, err := h.ReadClaim()
	if c.IsSet("t") {
		claim.Tags = slices.DeleteFunc(c.StringSlice("t"), func(tag string) bool { return tag == "" })
	}
	if c.IsSet("agent") {
		claim.AgentGlobs = c.StringSlice("agent")
	}
	if slices.Contains(claim.AgentGlobs, "*") {
		claim.AgentGlobs = nil
	}
	return claim.Selection, err
}

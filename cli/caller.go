package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
)

func laneFlag() cli.Flag {
	return &cli.StringFlag{Name: "lane", Usage: "run in `LANE`: normal, or explore to allow only reading"}
}

// laneOf is the stricter of --lane and $DUDUCLAW_LANE. An unknown lane is
// passed on as it is, and the gate refuses every call in it.
func laneOf(c *cli.Context) policy.Lane {
	lane := policy.Normal
	for _, name := range []string{c.String("lane"), os.Getenv(home.EnvLane)} {
		if parsed, err := policy.ParseLane(name); err != nil {
			return policy.Lane(name)
		} else if parsed == policy.Explore {
			lane = parsed
		}
	}
	return lane
}

// checkAgent keeps the process of one agent from acting as another.
func checkAgent(agent string) error {
	if own := os.Getenv(home.EnvAgentID); own != "" && own != agent {
		return fmt.Errorf("this process belongs to agent %q (%s), so it cannot act as %q", own, home.EnvAgentID, agent)
	}
	return nil
}

// operatorOnly is the Before of every command that changes state or decides an approval.
func operatorOnly(c *cli.Context) error {
	if os.Getenv(home.EnvAgentID) != "" {
		return fmt.Errorf("%q is for operators, and this process belongs to an agent; a person can run it in a terminal of their own", c.Command.HelpName)
	}
	return nil
}

// loginName names the person at the terminal in the audit log.
func loginName() string { return cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"), "operator") }

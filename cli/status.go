package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "show what is in force, what is wrong and how to mend it",
		Description: `Works whether or not serve is running, and contacts no server. It also prints
this host's public key, for the config's recipients.

   duduclaw status --json | jq -e .healthy`,
		Flags:  []cli.Flag{jsonFlag()},
		Action: a.status,
	}
}

func (a *app) inspector() (ops.Inspector, error) {
	applier, err := a.applier()
	if err != nil {
		return ops.Inspector{}, err
	}
	state, err := a.store()
	return ops.Inspector{Applier: applier, Ledger: state, Lock: new(ops.LockWatch), Probes: []ops.Probe{
		ops.ProbeSignIns(applier.Home, state), ops.ProbeSubscriptions(applier.Home),
	}}, err
}

func (a *app) status(c *cli.Context) error {
	inspector, err := a.inspector()
	if err != nil {
		return err
	}
	status := inspector.Status(c.Context)
	if c.Bool("json") {
		return a.printJSON(status)
	}
	var report strings.Builder
	writeSummary(&report, status)
	writeTroubles(&report, status)
	writeConditions(&report, status.Conditions)
	_, err = io.WriteString(a.stdout, text.Block(report.String()))
	return err
}

func writeSummary(w io.Writer, s *ops.Status) {
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(w, "%-12s%s\n", label, value)
		}
	}
	line("Home", s.Home)
	line("Public key", s.PublicKey)
	if s.Revision == "" {
		line("Revision", `none yet; run "duduclaw apply"`)
	} else {
		line("Config", fmt.Sprintf("%s, %s, in %s", s.Name, text.Count(s.Agents, "agent"), s.ConfigDir))
		line("Branch", s.Branch)
		line("Tags", strings.Join(s.Tags, " "))
		line("Agents", strings.Join(s.AgentGlobs, " "))
		line("Revision", s.Revision)
	}
	switch {
	case s.PID != 0:
		line("Serve", fmt.Sprintf("running, as process %d", s.PID))
	case s.Serving:
		line("Serve", "running")
	default:
		line("Serve", "not running")
	}
}

func writeTroubles(w io.Writer, s *ops.Status) {
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(w, "\n%s\n", title)
			for line := range strings.Lines(body) {
				fmt.Fprintln(w, strings.TrimRight("  "+line, " \n"))
			}
		}
	}
	section("The config is not applied, and the last good one stays in force:", s.Error)
	section("A change has not been read yet:", s.Waiting)
	if s.Held != nil {
		section(fmt.Sprintf(`A change waits for "duduclaw apply", since %s:`, s.Held.Reason), s.Held.Text)
	}
	section("Stalled secrets:", strings.Join(ops.DescribeStalls(s.StalledSecrets), "\n"))
	section("Problems:", strings.Join(s.Problems, "\n"))
}

// writeConditions puts last what needs attention, where a long list leaves it on the screen.
func writeConditions(w io.Writer, conditions []reconcile.Condition) {
	if len(conditions) == 0 {
		return
	}
	order := []reconcile.State{reconcile.Ready, reconcile.Reconciling, reconcile.NeedsLogin, reconcile.Stalled}
	slices.SortStableFunc(conditions, func(a, b reconcile.Condition) int {
		return cmp.Compare(slices.Index(order, a.State), slices.Index(order, b.State))
	})
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprint(table, "\nKIND\tNAME\tSTATE\tREASON\n")
	for _, c := range conditions {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", c.Kind, c.Key, c.State, cmp.Or(text.Line(c.Reason), "-"))
		if c.Fix != "" {
			fmt.Fprintf(table, "\t\t\tfix: %s\n", text.Line(c.Fix))
		}
	}
}

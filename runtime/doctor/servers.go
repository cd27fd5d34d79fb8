package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"duduclaw.dev/duduclaw/bridge/stdio"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/schema/text"
)

const serversAtOnce = 8

// servers asks each server once for each way in which it is granted.
func (e *examination) servers(ctx context.Context, conditions []reconcile.Condition) (found []Finding) {
	signedOut := make(map[string]reconcile.Condition)
	for _, c := range conditions {
		if c.Kind == ops.SignInKind && c.State.IsStuck() {
			signedOut[c.Key] = c
		}
	}
	var findings []*Finding
	var asking errgroup.Group
	asking.SetLimit(serversAtOnce)
	for _, server := range slices.Sorted(maps.Keys(e.applied.Config.Servers)) {
		for _, alike := range ops.AgentsAlike(&e.applied.Config, server) {
			agent := alike[0]
			if c, out := signedOut[agent+"/"+server]; out {
				findings = append(findings, &Finding{Error, "sign-in", c.Key + ": " + c.Reason, cmp.Or(c.Fix, "duduclaw login "+agent+" "+server)})
				continue
			}
			finding := new(Finding)
			findings = append(findings, finding)
			asking.Go(func() error {
				*finding = e.server(ctx, agent, server)
				finding.Message = describeGrants(alike, server) + ": " + finding.Message
				return nil
			})
		}
	}
	_ = asking.Wait() // a failure is a finding
	for _, finding := range findings {
		found = append(found, *finding)
	}
	return found
}

func describeGrants(agents []string, server string) string {
	first := agents[0] + "/" + server
	if len(agents) == 1 {
		return first
	}
	return fmt.Sprintf("%s, and %s like it", first, text.Count(len(agents)-1, "grant"))
}

func (e *examination) server(ctx context.Context, agent, name string) Finding {
	definition, err := e.opener.Define(agent, name)
	if err != nil {
		return Finding{Error, "server", err.Error(), fixApply}
	}
	if err = ops.RefreshListing(ctx, e.opener, agent, name); err == nil {
		return Finding{OK, "server", "lists its tools", ""}
	}
	server := definition.Server
	if server.Command == "" {
		return Finding{Error, "server", err.Error(), "check the server's url, auth and proxy, and that it is up"}
	}
	path, _ := definition.Secrets.Resolve(server.Env["PATH"]) // a missing secret is a finding of its own
	if _, err := stdio.FindProgram(server.Command, cmp.Or(path, os.Getenv("PATH"))); err != nil {
		return Finding{Error, "launcher", fmt.Sprintf("%q is not on PATH", server.Command), "install it, give its full path as the command, or declare PATH in the server's env"}
	}
	return Finding{Error, "server", err.Error(), "check the server's command, args and env; run the command yourself to see more"}
}

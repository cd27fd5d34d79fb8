package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A method is something that /rpc or a form may ask for.
type method struct {
	role  schema.Role // the least
	needs string      // the parameters that must be given
	page  string      // where a form's answer leads back to
	run   func(v *visit, params []byte) (any, error)
}

func methods() map[string]method {
	const member, manager, admin = schema.RoleMember, schema.RoleManager, schema.RoleAdmin
	return map[string]method{
		"mcp.registry_search":    {member, "", "/registry", with(search)},
		"mcp.registry_install":   {member, "name agent_id", "/requests", with(installFromRegistry)},
		"mcp.install_request":    {member, "agent_id source", "/requests", with(requestInstall)},
		"requests.list":          {member, "", "/requests", with(listRequests)},
		"requests.approve":       {manager, "id", "/requests", with(decideRequest(true))},
		"requests.deny":          {manager, "id", "/requests", with(decideRequest(false))},
		"approvals.list":         {manager, "", "/approvals", with(listApprovals)},
		"approvals.approve":      {manager, "id", "/approvals", with(decideApproval(true))},
		"approvals.deny":         {manager, "id", "/approvals", with(decideApproval(false))},
		"mcp.import.install":     {admin, "agent_id source", "/servers", with(install)},
		"mcp.remote_connect":     {admin, "agent_id name auth", "/servers", with(connect)},
		"mcp.remote_login":       {admin, "agent_id name", "/servers", with(signIn)},
		"mcp.remote_complete":    {admin, "url", "/servers", with(completeSignIn)},
		"mcp.remote_status":      {admin, "", "/servers", with(remoteStatus)},
		"mcp.remote_disconnect":  {admin, "agent_id name", "/servers", with(disconnect)},
		"mcp.tool_effects":       {admin, "agent_id", "/tools", with(toolEffects)},
		"mcp.tools_refresh":      {admin, "agent_id server", "/tools", with(refreshTools)},
		"mcp.events_subscribe":   {admin, "agent_id server event_types", "/events", with(subscribe)},
		"mcp.events_discover":    {admin, "agent_id server", "/events", with(discoverEvents)},
		"mcp.events_list":        {admin, "", "/events", with(listSubscriptions)},
		"mcp.events_unsubscribe": {admin, "id", "/events", with(unsubscribe)},
		"mcp.events_rotate":      {admin, "id", "/events", with(rotate)},
		"work.retry":             {admin, "id", "/work", with(retryWork)},
		"work.cancel":            {admin, "id", "/work", with(cancelWork)},
	}
}

// call runs a method for the visitor.
func (v *visit) call(name string, params []byte) (any, error) {
	m, known := v.methods[name]
	if !known {
		return nil, refusalf(http.StatusNotImplemented, "there is no method %.80q", name)
	} else if err := v.require(m.role); err != nil {
		return nil, err
	}
	for name := range strings.FieldsSeq(m.needs) {
		if slices.Contains([]string{"", `""`, "null", "[]"}, string(rawjson.Get(params, name))) {
			return nil, refusalf(http.StatusBadRequest, "%s is required", name)
		}
	}
	return m.run(v, params)
}

// with decodes a method's parameters. Its errors quote no value, as one may be a credential.
func with[P any](run func(*visit, P) (any, error)) func(*visit, []byte) (any, error) {
	return func(v *visit, data []byte) (any, error) {
		var params P
		err := json.Unmarshal(data, &params, json.RejectUnknownMembers(true))
		if misfit, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
			return nil, refusalf(http.StatusBadRequest, "this method has no parameter %.80q", misfit.JSONPointer.LastToken())
		} else if ok {
			return nil, refusalf(http.StatusBadRequest, "params%.80s has the wrong type", misfit.JSONPointer)
		} else if err != nil {
			return nil, refusalf(http.StatusBadRequest, "the parameters are not sound JSON")
		}
		return run(v, params)
	}
}

// An outcome is the answer of a method that changes something.
type outcome struct {
	Status        string                `json:"status"`
	Message       string                `json:"message"`
	Change        *ops.Change           `json:"change,omitzero"`
	Request       *store.InstallRequest `json:"request,omitzero"`
	Subscriptions []string              `json:"subscriptions,omitempty"`
	Completion    string                `json:"completion,omitzero"` // of a sign-in: "redirect", "paste" or "device"
	ops.SignInStep
}

func done(status, format string, args ...any) outcome {
	return outcome{Status: status, Message: fmt.Sprintf(format, args...)}
}

// after says so if a change that the outcome rests on is not in force.
func (o outcome) after(change *ops.Change) outcome {
	switch o.Change = change; {
	case change != nil && !change.Written:
		o.Status, o.Message = "needs_commit", "Commit this to finish"
	case change != nil && !change.Applied:
		o.Status, o.Message = "needs_apply", "Saved, and not applied yet"
	}
	return o
}

type (
	object = map[string]any
	byID   struct {
		ID string `json:"id"`
	}
	byAgent struct {
		Agent string `json:"agent_id"`
	}
	byServer struct {
		byAgent
		Server string `json:"server"`
	}
	byName struct {
		byAgent
		Name string `json:"name"`
	}
)

func (p byName) account() oauth.Account { return oauth.Account{Agent: p.Agent, Server: p.Name} }

// checkGrant refuses names that are not applied, before any becomes part of a path. An empty one passes.
func (v *visit) checkGrant(agent, server string) error {
	declared, known := v.state.Config.Agents[agent]
	if _, granted := declared.Servers[server]; !known && agent != "" {
		return fmt.Errorf("no agent %.80q is applied here", agent)
	} else if !granted && server != "" {
		return fmt.Errorf("agent %q has no server %.80q", agent, server)
	}
	return nil
}

func listApprovals(v *visit, _ struct{}) (any, error) {
	pending, err := v.Approvals.List(v.ctx, store.ApprovalFilter{Status: store.ApprovalPending})
	return object{"approvals": pending}, err
}

func decideApproval(approve bool) func(*visit, byID) (any, error) {
	return func(v *visit, p byID) (any, error) {
		decided, err := v.Approvals.Decide(v.ctx, p.ID, approve, v.admin.Actor)
		return done(string(decided.Status), "%s: %s", decided.Status, decided.Summary), err
	}
}

func toolEffects(v *visit, p byAgent) (any, error) {
	if err := v.checkGrant(p.Agent, ""); err != nil {
		return nil, err
	}
	known, err := ops.KnownTools(v.Opener.Home, p.Agent, policy.Normal)
	if err != nil {
		return nil, err
	}
	return object{"tools": known.Tools, "unlisted": known.Unlisted}, nil
}

func refreshTools(v *visit, p byServer) (any, error) {
	if err := v.checkGrant(p.Agent, p.Server); err != nil {
		return nil, err
	}
	return done("listed", "Listed the tools of %s", p.Server), ops.RefreshListing(v.ctx, v.Opener, p.Agent, p.Server)
}

func subscribe(v *visit, p ops.SubscribeRequest) (any, error) {
	keys, change, err := v.admin.Subscribe(v.ctx, p)
	return outcome{Status: "subscribed", Message: "Subscribed", Subscriptions: keys}.after(change), err
}

func discoverEvents(v *visit, p byServer) (any, error) {
	if err := v.checkGrant(p.Agent, p.Server); err != nil {
		return nil, err
	}
	catalog, err := ops.DiscoverEvents(v.ctx, v.Opener, p.Agent, p.Server)
	if err != nil {
		return nil, err
	}
	return object{"events": catalog.Types, "partial": catalog.Partial}, nil
}

func listSubscriptions(v *visit, p byAgent) (any, error) {
	live, err := ops.Subscriptions(v.ctx, v.Store, p.Agent)
	return object{"subscriptions": live}, err
}

func unsubscribe(v *visit, p byID) (any, error) {
	change, err := v.admin.Unsubscribe(v.ctx, p.ID)
	return done("unsubscribed", "Unsubscribed").after(change), err
}

func rotate(v *visit, p byID) (any, error) {
	return done("rotated", "The signing secret is replaced"), ops.RotateSubscription(v.ctx, v.Store, v.Opener.Audit, v.admin.Actor, p.ID)
}

func (v *visit) queue() ops.Work { return ops.Work{Store: v.Store, Audit: v.Opener.Audit} }

func retryWork(v *visit, p byID) (any, error) {
	_, err := v.queue().Retry(v.ctx, p.ID, v.admin.Actor)
	return done("queued", "Work %s is queued again", p.ID), err
}

func cancelWork(v *visit, p byID) (any, error) {
	_, err := v.queue().Cancel(v.ctx, p.ID, v.admin.Actor)
	return done("cancelled", "Work %s is cancelled", p.ID), err
}

package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/registry"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
)

const searchSize = 30

type searchParams struct {
	Query  string `json:"query"`
	Cursor string `json:"cursor"`
}

func search(v *visit, p searchParams) (any, error) {
	return v.admin.Catalog().Search(v.ctx, p.Query, p.Cursor, searchSize)
}

type registryParams struct {
	byName
	Version    string            `json:"version"`
	Remote     bool              `json:"remote"`
	ServerName string            `json:"server_name"`
	Env        map[string]string `json:"env"`
}

func installFromRegistry(v *visit, p registryParams) (any, error) {
	if !registry.IsName(p.Name) {
		return nil, refusalf(http.StatusBadRequest, "name is that of a registry's server, such as io.github.owner/server")
	}
	choices := ops.InstallChoices{Agent: p.Agent, Source: strings.TrimSuffix(p.Name+"@"+p.Version, "@"), Name: p.ServerName, Values: p.Env}
	if p.Remote {
		choices.Option = "remote"
	}
	if v.role == schema.RoleAdmin {
		return install(v, choices)
	}
	return requestInstall(v, choices)
}

func install(v *visit, p ops.InstallChoices) (any, error) {
	change, err := v.admin.Install(v.ctx, p)
	return done("installed", "Installed for %s", p.Agent).after(change), err
}

func requestInstall(v *visit, p ops.InstallChoices) (any, error) {
	request, err := v.admin.RequestInstall(v.ctx, p)
	return outcome{Status: "requested", Message: "Request sent", Request: request}, err
}

// visibleRequests are a member's own, and everybody's for those who decide.
func (v *visit) visibleRequests(status store.ApprovalStatus) ([]store.InstallRequest, error) {
	like := store.InstallRequest{Status: status}
	if v.role == schema.RoleMember {
		like.Requester = v.admin.Actor
	}
	return v.Store.InstallRequests(v.ctx, like)
}

func listRequests(v *visit, _ struct{}) (any, error) {
	requests, err := v.visibleRequests("")
	return object{"requests": requests}, err
}

func decideRequest(approve bool) func(*visit, byID) (any, error) {
	return func(v *visit, p byID) (any, error) {
		request, change, err := v.admin.DecideInstall(v.ctx, p.ID, v.role, approve)
		if err != nil {
			return nil, err
		}
		result := map[store.ApprovalStatus]outcome{
			store.ApprovalPending:  done("pending", "Approved; it now waits for an admin"),
			store.ApprovalApproved: done("installed", "Installed for %s", request.Agent),
			store.ApprovalDenied:   done("denied", "Denied the request for %s", cmp.Or(request.Server, request.Source)),
		}[request.Status]
		if request.Status == store.ApprovalPending && v.role == schema.RoleAdmin {
			result.Message = "The source has been read; look at what it runs, and approve again to install it"
		}
		result.Request = request
		return result.after(change), nil
	}
}

func (v *visit) registry() error {
	presets, err := load.Presets()
	if err != nil {
		return err
	}
	page := object{"Presets": presets}
	if query := v.query("q"); query != "" {
		if err := v.requireOwnLink(); err != nil {
			return err
		}
		page["Results"], page["Problem"] = v.admin.Catalog().Search(v.ctx, query, v.query("cursor"), searchSize)
	}
	return v.show("registry", "Registry", page)
}

func (v *visit) installForm() error {
	if err := v.requireOwnLink(); err != nil {
		return err
	}
	if ops.IsManifestURL(v.query("source")) && v.role != schema.RoleAdmin {
		return refusalf(http.StatusForbidden, "only an admin may have a URL read before it is approved; ask for it with the method mcp.install_request")
	}
	listing, err := v.admin.Catalog().Describe(v.ctx, v.query("source"))
	if err != nil {
		return err
	}
	option, err := listing.Choose(v.query("option"))
	if err != nil {
		return err
	}
	return v.show("install", "Install a server", object{"Listing": listing, "Option": option, "Agents": v.agents()})
}

func (v *visit) agents() []string { return slices.Sorted(maps.Keys(v.state.Config.Agents)) }

type requestCard struct {
	store.InstallRequest
	Next     schema.Role
	Obstacle error // to the visitor's approval
}

func (v *visit) requests() error {
	all, err := v.visibleRequests("")
	if err != nil {
		return err
	}
	var open []requestCard
	var ended []store.InstallRequest
	for _, request := range all {
		if request.Status == store.ApprovalPending {
			open = append(open, requestCard{request, v.admin.NextApprover(request), v.admin.CheckApprover(request, v.role)})
		} else if len(ended) < pageSize {
			ended = append(ended, request)
		}
	}
	slices.Reverse(open)
	return v.show("requests", "Requests", object{"Open": open, "Ended": ended})
}

func (v *visit) serverNames() []string { return slices.Sorted(maps.Keys(v.state.Config.Servers)) }

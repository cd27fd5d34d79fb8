package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/compiler/registry"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/reach"
	"duduclaw.dev/duduclaw/schema/text"
)

// maxOpenRequests is how many installs one person may have waiting.
const maxOpenRequests = 20

// InstallChoices say what to install. They cannot name a secret that exists, as anyone may make them.
type InstallChoices struct {
	Agent  string            `json:"agent_id"`
	Source string            `json:"source"` // as Describe takes it
	Name   string            `json:"server_name"`
	Option string            `json:"option"`
	Values map[string]string `json:"env"`
}

// prepare drafts an install, and pins the choices to what they came to.
func (a Admin) prepare(ctx context.Context, choices *InstallChoices) (*Install, error) {
	editor, err := a.editorFor(ctx, choices.Agent)
	if err != nil {
		return nil, err
	}
	listing, err := editor.Describe(ctx, choices.Source)
	if err != nil {
		return nil, err
	}
	option, err := listing.Choose(choices.Option)
	if err != nil {
		return nil, err
	}
	choices.Name, choices.Option = cmp.Or(choices.Name, option.ServerName()), option.ID
	if choices.Source == listing.Name && listing.Version != "" {
		choices.Source += "@" + listing.Version
	}
	if _, taken := editor.Config.Servers[choices.Name]; taken {
		return nil, fmt.Errorf("the config has a server named %s already; choose another server name", choices.Name)
	}
	for _, setting := range option.Settings {
		if setting.Needed() && choices.Values[setting.Name] == "" {
			return nil, fmt.Errorf("the setting %q is required; give it in env", setting.Name)
		}
	}
	return editor.PrepareInstall(ctx, listing, InstallRequest{choices.Agent, choices.Name, choices.Option, registry.Answers{Values: choices.Values}})
}

// Install adds a server to the config and grants it to an agent.
func (a Admin) Install(ctx context.Context, choices InstallChoices) (*Change, error) {
	install, err := a.prepare(ctx, &choices)
	if err != nil {
		return nil, err
	}
	return a.install(ctx, choices.Agent, install)
}

func (a Admin) install(ctx context.Context, agent string, install *Install) (*Change, error) {
	m, release, err := a.amend(ctx, agent, install.Server)
	if err != nil {
		return nil, err
	}
	defer release()
	if _, taken := m.Base.Servers[m.server]; taken {
		return nil, fmt.Errorf("a server named %s has been added in the meantime; choose another server name", m.server)
	}
	if err := m.Resume([]byte(install.Addition.CUE)); err != nil {
		return nil, err
	}
	m.Values = install.Addition.values
	if err := m.check(ctx); err != nil {
		return nil, err
	}
	if err := m.try(ctx); err != nil {
		return nil, err
	}
	change, err := m.save(ctx, "install")
	if change != nil {
		if change.Notes = install.Notes; install.SignsIn {
			change.Notes = append(change.Notes, "the server may ask for a sign-in; connect it under Servers")
		}
	}
	return change, err
}

// RequestInstall records an install for others to approve. It contacts nothing but the config's registry, and writes nothing to the config.
func (a Admin) RequestInstall(ctx context.Context, choices InstallChoices) (*store.InstallRequest, error) {
	if open, err := a.Store.InstallRequests(ctx, store.InstallRequest{Requester: a.Actor, Status: store.ApprovalPending}); err != nil {
		return nil, err
	} else if len(open) >= maxOpenRequests {
		return nil, fmt.Errorf("%d of your requests are waiting already; try again once some are decided", len(open))
	}
	request := &store.InstallRequest{ID: store.NewID(), Status: store.ApprovalPending, Requester: a.Actor, CreatedAt: time.Now().UTC()}
	var err error
	if IsManifestURL(choices.Source) {
		err = a.leaveUnread(ctx, request, choices)
	} else {
		err = a.read(ctx, request, choices)
	}
	if err != nil {
		return nil, err
	}
	return request, a.saveRequest(ctx, request, "install_requested", "")
}

// leaveUnread fills in a request without contacting its source, which is the requester's choice and may be this host.
func (a Admin) leaveUnread(ctx context.Context, request *store.InstallRequest, choices InstallChoices) error {
	_, _, unreachable := reach.Declare(choices.Source, nil)
	_, unknown := a.editorFor(ctx, choices.Agent)
	if err := cmp.Or(unreachable, unknown, checkName("a server", cmp.Or(choices.Name, "unnamed"))); err != nil {
		return err
	}
	return choices.keepIn(request)
}

// read fills in a request with what its source offers now.
func (a Admin) read(ctx context.Context, request *store.InstallRequest, choices InstallChoices) error {
	install, err := a.prepare(ctx, &choices)
	if err != nil {
		return err
	}
	request.Runs, request.CUE = text.Line(install.Runs), install.Addition.CUE
	return choices.keepIn(request)
}

// keepIn shows only the origin of a URL, as the rest may hold a credential.
func (c InstallChoices) keepIn(request *store.InstallRequest) (err error) {
	source := c.Source
	if address, err := reach.Parse(source); err == nil {
		source = address.Scheme + "://" + address.Host
	}
	request.Agent, request.Server, request.Source = c.Agent, c.Name, text.Line(source)
	request.Choices, err = json.Marshal(c)
	return err
}

func (a Admin) saveRequest(ctx context.Context, r *store.InstallRequest, event, outcome string) error {
	if r.Status != store.ApprovalPending {
		r.Choices, r.DecidedBy = nil, a.Actor
	}
	if err := a.Store.SaveInstallRequest(ctx, *r); err != nil {
		return err
	}
	return a.audit(home.AuditRecord{Event: event, ID: r.ID, Agent: r.Agent, Server: r.Server, Outcome: outcome})
}

// KeyActor is the name under which the holder of a key acts.
func KeyActor(key string) string { return "key:" + key }

// NextApprover is the role whose turn it is: a manager's first, unless nobody but the requester is one.
func (a Admin) NextApprover(request store.InstallRequest) schema.Role {
	for name, key := range a.Applied.Config.Keys {
		if request.Manager == "" && key.Role == schema.RoleManager && KeyActor(name) != request.Requester && !key.Expired(time.Now()) {
			return schema.RoleManager
		}
	}
	return schema.RoleAdmin
}

// CheckApprover says why the actor, who has that role, cannot approve a request now.
func (a Admin) CheckApprover(request store.InstallRequest, role schema.Role) error {
	switch next := a.NextApprover(request); {
	case a.Actor == request.Requester:
		return errors.New("nobody approves their own request")
	case role != next && next == schema.RoleManager:
		return errors.New("a manager has to approve it first")
	case role != next || a.Actor == request.Manager:
		return errors.New("it waits for an admin who has not approved it yet")
	}
	return nil
}

// DecideInstall denies a request or takes it one step on. The last step installs
// it, unless its source now offers something else; if that fails it stays open.
func (a Admin) DecideInstall(ctx context.Context, id string, role schema.Role, approve bool) (_ *store.InstallRequest, change *Change, err error) {
	lock, err := a.Store.Lock(ctx, "console/requests")
	if err != nil {
		return nil, nil, err
	}
	defer lock.Release()
	found, err := a.Store.InstallRequests(ctx, store.InstallRequest{ID: id, Status: store.ApprovalPending})
	if err != nil {
		return nil, nil, err
	} else if len(found) == 0 || id == "" {
		return nil, nil, fmt.Errorf("no install request %q is waiting; it may have been decided already", id)
	}
	request, outcome := &found[0], "approved_by_"+string(role)
	if !approve {
		request.Status, outcome = store.ApprovalDenied, string(store.ApprovalDenied)
	} else if change, err = a.approve(ctx, request, role); err != nil {
		return nil, nil, err
	}
	return request, change, a.saveRequest(ctx, request, "install_request_decided", outcome)
}

// approve reads a request that is unread and stops there, so that whoever installs it has seen what it runs.
func (a Admin) approve(ctx context.Context, request *store.InstallRequest, role schema.Role) (*Change, error) {
	var choices InstallChoices
	if err := cmp.Or(a.CheckApprover(*request, role), json.Unmarshal(request.Choices, &choices)); err != nil {
		return nil, err
	}
	if role == schema.RoleManager {
		request.Manager = a.Actor
	}
	switch {
	case request.CUE == "":
		return nil, a.read(ctx, request, choices)
	case role == schema.RoleManager:
		return nil, nil
	}
	request.Status = store.ApprovalApproved
	return a.fulfil(ctx, request, choices)
}

func (a Admin) fulfil(ctx context.Context, request *store.InstallRequest, choices InstallChoices) (*Change, error) {
	install, err := a.prepare(ctx, &choices)
	if err != nil {
		return nil, err
	}
	shown, now := fragment.NewDraft(nil), fragment.NewDraft(nil)
	if err := errors.Join(shown.Resume([]byte(request.CUE)), now.Resume([]byte(install.Addition.CUE))); err != nil {
		return nil, err
	}
	// Another install may have added the first recipient since.
	if shown.Config.Recipients = now.Config.Recipients; !reflect.DeepEqual(shown.Config, now.Config) {
		return nil, errors.New("nothing was installed, as the source no longer offers what was asked for; deny this request, and have it made again")
	}
	return a.install(ctx, request.Agent, install)
}

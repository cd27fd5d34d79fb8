package console

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema"
)

type redirectOrigin struct {
	Origin string `json:"redirect_origin"` // where the person's browser has the console
}

// redirectFor is the console's callback where a provider may send a code to
// that, and otherwise a loopback one, whose address the person then pastes.
func (v *visit) redirectFor(origin string) (redirect string, direct bool, _ error) {
	origin = strings.TrimSuffix(cmp.Or(origin, v.origin()), "/")
	u, err := url.Parse(origin)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || origin != u.Scheme+"://"+u.Host {
		return "", false, refusalf(http.StatusBadRequest, `redirect_origin is a scheme and a host, such as "http://127.0.0.1:8765"`)
	}
	if schema.IsLoopbackHost(u.Hostname()) || u.Scheme == "https" && v.isDeclared(origin) {
		return origin + oauth.CallbackPath, true, nil
	}
	port, _ := v.port.Load().(string)
	return "http://" + net.JoinHostPort("127.0.0.1", port) + oauth.CallbackPath, false, nil
}

type connectParams struct {
	ops.ConnectRequest
	redirectOrigin
}

func connect(v *visit, p connectParams) (any, error) {
	if _, _, err := v.redirectFor(p.Origin); err != nil {
		return nil, err
	}
	change, err := v.admin.Connect(v.ctx, p.ConnectRequest)
	if err != nil || p.Auth != "oauth" || change != nil && !change.Applied {
		return done("connected", "Connected").after(change), err
	}
	result, err := v.signIn(oauth.Account{Agent: p.Agent, Server: p.Name}, p.Origin)
	if err != nil && change != nil {
		err = fmt.Errorf("the server is saved in %s, but its sign-in did not start: %w", change.File, err)
	}
	return result.after(change), err
}

type signInParams struct {
	byName
	redirectOrigin
}

func signIn(v *visit, p signInParams) (any, error) {
	if err := v.checkGrant(p.Agent, p.Name); err != nil {
		return nil, err
	}
	return v.signIn(p.account(), p.Origin)
}

func (v *visit) signIn(account oauth.Account, origin string) (outcome, error) {
	redirect, direct, err := v.redirectFor(origin)
	if err != nil {
		return outcome{}, err
	}
	result := done("needs_login", "Sign %s in to %s", account.Agent, account.Server)
	switch result.SignInStep, err = v.admin.SignIn(v.ctx, account, redirect); {
	case result.AuthorizeURL == "":
		result = connected(account)
	case result.UserCode != "":
		result.Completion = "device"
	case direct && result.RedirectURI == redirect:
		result.Completion = "redirect"
	default:
		result.Completion = "paste"
	}
	return result, err
}

func connected(account oauth.Account) outcome {
	return done("connected", "Connected %s to %s", account.Agent, account.Server)
}

type completeParams struct {
	URL string `json:"url"`
}

func completeSignIn(v *visit, p completeParams) (any, error) {
	address, err := oauth.ParsePasted(p.URL)
	if err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	account, _, err := ops.CompleteLogin(v.ctx, v.Opener, address)
	return connected(account), err
}

// callback needs no session: the single-use state is what guards it.
func (v *visit) callback() error {
	if v.r.Method == http.MethodHead {
		return nil
	}
	account, _, err := ops.CompleteLogin(v.ctx, v.Opener, v.r.URL)
	if err != nil {
		return v.render(http.StatusBadRequest, "callback", "Not connected", object{"Problem": err})
	}
	return v.show("callback", "Connected", object{"Account": account})
}

func remoteStatus(v *visit, p byAgent) (any, error) {
	config := &v.state.Config
	accounts := slices.DeleteFunc(ops.Grants(config), func(a oauth.Account) bool {
		return p.Agent != "" && a.Agent != p.Agent || !config.Servers[a.Server].IsRemote()
	})
	return object{"servers": v.admin.Connections(v.ctx, accounts)}, v.checkGrant(p.Agent, "")
}

type disconnectParams struct {
	byName
	Forget bool `json:"forget"`
}

func disconnect(v *visit, p disconnectParams) (any, error) {
	change, err := v.admin.Disconnect(v.ctx, p.account(), p.Forget)
	if p.Forget && !v.state.Config.Servers[p.Name].IsRemote() {
		return done("disconnected", "Removed %s from %s", p.Name, p.Agent).after(change), err
	}
	return done("disconnected", "Disconnected. %s", ops.RevocationNote).after(change), err
}

func (v *visit) servers() error {
	query := v.query("q")
	accounts, pages := paginate(v, pageSize, slices.DeleteFunc(ops.Grants(&v.state.Config), func(a oauth.Account) bool { return !matches(query, a.Agent, a.Server) }))
	return v.show("servers", "Servers", object{"Connections": v.admin.Connections(v.ctx, accounts), "Pages": pages})
}

func (v *visit) connectForm() error {
	page := object{"Agents": v.agents(), "Servers": v.serverNames(), "Current": ops.Connection{Auth: "oauth"}}
	account := oauth.Account{Agent: v.query("agent"), Server: v.query("server")}
	if _, granted := v.state.Config.GrantedServer(account.Agent, account.Server); granted {
		page["Current"] = v.admin.Connections(v.ctx, []oauth.Account{account})[0]
	}
	page["Redirect"], _, _ = v.redirectFor("") // only a hint
	return v.show("connect", "Connect a server", page)
}

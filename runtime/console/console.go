// Package console is the web console and the admin API. Its forms and its
// JSON-RPC share one table of methods, which call the use cases in ops.
package console

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/approval"
	"duduclaw.dev/duduclaw/runtime/gateway"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/watch"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

const (
	maxBodySize = 1 << 20
	requestTime = 3 * time.Minute

	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
)

// anyone is the role of a route that needs no session.
const anyone schema.Role = ""

// Options describe a Console.
type Options struct {
	Gateway   *gateway.Gateway // knows the keys, and the names that we answer to
	Opener    *bridge.Opener
	Store     *store.Store
	Approvals *approval.Broker
	Inspector ops.Inspector
}

// A Console serves the pages, /rpc and the OAuth callback.
type Console struct {
	Options
	// ctx outlasts a request, so that a browser that goes away leaves no change half made.
	ctx       context.Context
	templates *template.Template
	methods   map[string]method
	state     atomic.Pointer[watch.State]
	port      atomic.Value // a string: the listener's
}

// A route is a pattern and the least role that may use it.
type route struct {
	pattern string
	role    schema.Role
	title   string // of a page in the menu
	serve   func(*visit) error
}

func routes() []route {
	return []route{
		{"GET /{$}", schema.RoleMember, "", (*visit).home},
		{"GET /overview", schema.RoleAdmin, "Overview", (*visit).overview},
		{"GET /approvals", schema.RoleManager, "Approvals", (*visit).approvals},
		{"GET /tools", schema.RoleAdmin, "Tools", (*visit).tools},
		{"GET /servers", schema.RoleAdmin, "Servers", (*visit).servers},
		{"GET /servers/connect", schema.RoleAdmin, "", (*visit).connectForm},
		{"GET /registry", schema.RoleMember, "Registry", (*visit).registry},
		{"GET /registry/install", schema.RoleMember, "", (*visit).installForm},
		{"GET /requests", schema.RoleMember, "Requests", (*visit).requests},
		{"GET /events", schema.RoleAdmin, "Events", (*visit).events},
		{"GET /events/subscribe", schema.RoleAdmin, "", (*visit).subscribeForm},
		{"GET /work", schema.RoleAdmin, "Work", (*visit).work},
		{"GET /work/{id}", schema.RoleAdmin, "", (*visit).workDetail},
		{"GET /audit", schema.RoleAdmin, "Audit log", (*visit).audit},
		{"POST /do/{method}", schema.RoleMember, "", (*visit).submit},
		{"POST /logout", schema.RoleMember, "", (*visit).logout},
		{"GET /login", anyone, "", (*visit).followLink},
		{"POST /login", anyone, "", (*visit).login},
		{"GET " + oauth.CallbackPath, anyone, "", (*visit).callback},
		{"GET /assets/{file}", anyone, "", (*visit).asset},
	}
}

// New returns a Console, which must be told the state in force before it serves.
func New(ctx context.Context, options Options) (*Console, error) {
	templates, err := parseTemplates()
	return &Console{Options: options, ctx: ctx, templates: templates, methods: methods()}, err
}

// Mount adds the routes to a mux.
func (c *Console) Mount(mux *http.ServeMux) {
	mux.HandleFunc("POST /rpc", c.serveRPC)
	for _, route := range routes() {
		handler := func(w http.ResponseWriter, r *http.Request) {
			v, done := c.newVisit(w, r)
			defer done()
			err := v.admit(route.role)
			if err == nil {
				err = route.serve(v)
			}
			if err != nil {
				v.fail(err)
			}
		}
		mux.HandleFunc(route.pattern, handler)
		if route.role != anyone { // its bare address only leads to the sign-in
			mux.HandleFunc(strings.Replace(route.pattern, " ", " "+sessionsPath+"{session}", 1), handler)
		}
	}
}

// Follow puts a state in force. It does not block.
func (c *Console) Follow(state *watch.State) {
	if before := c.state.Swap(state); before != nil {
		go c.endSessions(before, state)
	}
}

// A visit is one request.
type visit struct {
	*Console
	w     http.ResponseWriter
	r     *http.Request
	ctx   context.Context
	state *watch.State
	base  string // the session's path, once it is admitted
	role  schema.Role
	admin ops.Admin // its Actor is who asks
}

func (c *Console) newVisit(w http.ResponseWriter, r *http.Request) (_ *visit, done func()) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	r.Body = http.MaxBytesReader(w, r.Body, maxBodySize)
	ctx, done := context.WithTimeout(c.ctx, requestTime)
	state := c.state.Load()
	return &visit{Console: c, w: w, r: r, ctx: ctx, state: state, admin: ops.Admin{Opener: c.Opener, Store: c.Store, Applied: state.Applied}}, done
}

// A refusal is an error with the HTTP status that it calls for.
type refusal struct {
	status int
	error
}

func refusalf(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

// statusOf takes any other error for one of the work itself.
func statusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	} else if errors.Is(err, store.ErrUnavailable) {
		return http.StatusServiceUnavailable
	} else if errors.Is(err, store.ErrNotFound) {
		return http.StatusNotFound
	}
	return http.StatusUnprocessableEntity
}

// admit lets a browser's request in. Unlike the gateway, the console takes no other page's, even a declared one's.
func (v *visit) admit(role schema.Role) error {
	hostOnly := v.r.WithContext(v.r.Context())
	hostOnly.Header = nil
	if err := v.Gateway.CheckOrigin(hostOnly); err != nil && !v.isDeclared("https://"+v.r.Host) {
		return refusal{http.StatusMisdirectedRequest, err}
	}
	if new(http.CrossOriginProtection).Check(v.r) != nil {
		return refusalf(http.StatusForbidden, "the console takes changes only from its own pages")
	}
	if role == anyone {
		return nil
	}
	if err := v.resumeSession(); err != nil {
		return err
	}
	return v.require(role)
}

func (v *visit) require(role schema.Role) error {
	if !v.role.Includes(role) {
		return refusalf(http.StatusForbidden, "this needs the role %s, and you have %s", role, v.role)
	}
	return nil
}

// requireOwnLink keeps another site's link from making us contact a server.
func (v *visit) requireOwnLink() error {
	if strings.HasSuffix(v.r.Header.Get("Sec-Fetch-Site"), "-site") {
		return refusalf(http.StatusForbidden, "this page contacts a server, so it opens only from the console itself")
	}
	return nil
}

func sameOrigin(a, b string) bool {
	first, errFirst := url.Parse(a)
	second, errSecond := url.Parse(b)
	return errFirst == nil && errSecond == nil && reach.Origin(first) == reach.Origin(second)
}

// isDeclared reports whether an origin is among allowed_origins.
func (v *visit) isDeclared(origin string) bool {
	return slices.ContainsFunc(v.state.Config.Gateway.AllowedOrigins, func(declared string) bool { return sameOrigin(declared, origin) })
}

// origin is the console's as the browser sees it, also through a proxy that adds TLS.
func (v *visit) origin() string {
	secure := "https://" + v.r.Host
	if origin := v.r.Header.Get("Origin"); origin != "" {
		return origin
	} else if v.r.TLS != nil || v.isDeclared(secure) || sameOrigin(v.state.Config.Gateway.PublicBaseURL, secure) {
		return secure
	}
	return "http://" + v.r.Host
}

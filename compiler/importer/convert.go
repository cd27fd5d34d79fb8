package importer

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

// A converter drafts one entry as a server.
type converter struct {
	file    *File
	entry   *entry
	draft   *fragment.Draft
	target  Target
	inputs  map[string]string // the secret of each input, shared by a file's entries
	name    string            // the server's
	outcome Outcome
}

func (c *converter) note(format string, args ...any) {
	c.outcome.Notes = append(c.outcome.Notes, fmt.Sprintf(format, args...))
}

func (c *converter) refuse(format string, args ...any) {
	c.outcome.LeftOut = cmp.Or(c.outcome.LeftOut, fmt.Sprintf(format, args...))
}

func (c *converter) convert() Outcome {
	e := c.entry
	c.outcome = Outcome{Entry: e.name, LeftOut: cmp.Or(e.refusal, c.target.Refused[e.name]), Notes: slices.Clone(e.notes)}
	c.name = c.draft.ServerName(e.name, func(name string) bool {
		return name != e.name && slices.ContainsFunc(c.file.entries, func(other *entry) bool { return other.name == name })
	})
	c.refuseLeakyAllowList()
	var server schema.Server
	if c.outcome.LeftOut == "" {
		if e.url != nil {
			server = c.remote()
		} else {
			server = c.local()
		}
		c.refuseRepeat(server)
	}
	if c.outcome.LeftOut != "" {
		return Outcome{Entry: e.name, LeftOut: c.outcome.LeftOut, Notes: c.whatStays()}
	}
	c.draft.Config.Servers[c.name], c.outcome.Server = server, c.name
	if len(e.unsupported) > 0 {
		c.note("not carried over: %s", strings.Join(e.unsupported, ", "))
	}
	if c.outcome.Granted = !e.off; e.off {
		c.note("it was switched off, so it is declared and not granted")
		if e.only != nil || e.deny != nil || e.ask != nil {
			c.note("not carried over: its tool filters; write them as rules when you grant it")
		}
	} else {
		c.draft.Grant(c.target.Agent, c.name)
		c.rules()
	}
	return c.outcome
}

// whatStays tells of an entry that is left out. Nothing would run in its place, so apply leaves it in the file.
func (c *converter) whatStays() []string {
	switch {
	case c.entry.gated:
		return nil
	case c.entry.credentialInClear:
		return []string{"it stays in the client's file, with a credential in clear, and bypasses the gate; correct it and import again, or remove it"}
	default:
		return []string{"it stays in the client's file, and bypasses the gate"}
	}
}

// refuseRepeat makes a second import of the same file add nothing.
func (c *converter) refuseRepeat(server schema.Server) {
	name := c.entry.name
	if !fragment.IsName(name) {
		name = fragment.Name(name, "-")
	}
	same := func(a, b schema.Value) bool { return a.Text == b.Text && a.Format == b.Format }
	for oldName, old := range c.draft.Base.Servers {
		_, granted := c.draft.Base.Agents[c.target.Agent].Servers[oldName]
		if (granted || c.entry.off) && (oldName == name || strings.TrimRight(oldName, "0123456789") == name+"-") &&
			program(plain(old.Command)) == program(plain(server.Command)) && same(old.URL, server.URL) && slices.EqualFunc(old.Args, server.Args, same) {
			c.refuse("the config has it already, as %s", oldName)
		}
	}
}

func (c *converter) local() (server schema.Server) {
	e := c.entry
	start := cmp.Or(c.absolute("cwd", e.cwd, c.file.place.project), c.file.place.project)
	server.Cwd = portable(start, c.target.ConfigDir)
	server.EnvFile = c.path("envFile", e.envFile, c.file.place.project)
	if server.Command = c.fixed("command", e.argv[0]); strings.Contains(server.Command, "/") {
		if project := c.file.place.project; !strings.HasPrefix(server.Command, "/") || project != "" && strings.HasPrefix(server.Command, project+"/") {
			server.Command = c.path("command", plain(server.Command), start)
		}
	}
	isRelative := func(arg string) bool { return strings.HasPrefix(arg+"/", "./") || strings.HasPrefix(arg+"/", "../") }
	if start == "" && slices.ContainsFunc(texts(e.argv), isRelative) {
		c.refuse("it has a path relative to wherever its client starts, which would become the config directory; make the path absolute")
	}
	server.Args = c.arguments()
	server.Env = c.values(e.env)
	if len(e.headers) > 0 || e.oauth != nil {
		c.note("not carried over: headers and OAuth settings, which a local server has no use for")
	}
	return server
}

func (c *converter) arguments() (values []schema.Value) {
	for i, label := range c.entry.labels(c.file.finder) {
		values = append(values, c.value(label, c.entry.argv[i+1]))
	}
	return values
}

func (c *converter) remote() (server schema.Server) {
	e := c.entry
	server.URL, server.Transport = c.value("url", e.url), e.transport
	server.CAFile = c.path("NODE_EXTRA_CA_CERTS", e.caFile, c.file.place.project)
	server.Proxy = c.value("proxy", e.proxy)
	if e.url.isPlain() {
		if _, _, err := reach.Declare(e.url.String(), nil); err != nil {
			c.refuse("%v", err)
		}
	}
	headers, keyed := map[string]phrase{}, c.draft.Values[server.URL.Secret] != ""
	for name, value := range e.headers {
		switch strings.ToLower(name) {
		case "authorization":
			server.Auth.Bearer, keyed = c.bearer(value), true
		case "accept", "content-type", "mcp-protocol-version":
			c.note("not carried over: header %s, which duduclaw sets itself", name)
		default:
			headers[name], keyed = value, keyed || c.file.finder.IsName(name)
		}
	}
	server.Headers = c.values(headers)
	address, err := url.Parse(e.url.String())
	switch {
	case server.Auth.Bearer != schema.Value{} || e.noOAuth:
		if e.oauth != nil {
			c.note("not carried over: its OAuth settings, as it has a bearer token")
		}
	case e.oauth != nil:
		server.Auth.OAuth = &schema.OAuth{
			ClientID: c.clientID(), Scopes: e.oauth.scopes, RedirectURI: e.oauth.redirectURI, ClientSecret: c.secret("client_secret", e.oauth.clientSecret),
		}
		if len(e.oauth.scopes) == 0 {
			server.Auth.OAuth.Scopes = nil
		}
	case !keyed && (err != nil || !reach.IsLoopback(address.Hostname())):
		server.Auth.OAuth = new(schema.OAuth) // clients sign in when a server asks them to
	}
	if len(e.env) > 0 || e.cwd != nil || e.envFile != nil {
		c.note("not carried over: env, envFile and cwd, which a remote server has no use for")
	}
	return server
}

// clientID is public, however random it looks.
func (c *converter) clientID() string {
	if id := c.entry.oauth.clientID; !id.isPlain() {
		return c.fixed("OAuth client id", id)
	}
	return c.entry.oauth.clientID.String()
}

func (c *converter) bearer(header phrase) schema.Value {
	header = header.trimLeadingSpace()
	scheme, token, found := header.cut(" ")
	if !found {
		scheme, token, found = header.cut("\u00a0") // as pasted from a web page
	}
	switch {
	case found && strings.EqualFold(scheme, "bearer"):
		header = token.trimLeadingSpace()
	case found:
		c.refuse("its Authorization header is not a bearer token, and duduclaw sends no other kind")
	case header.isPlain() && header != nil:
		c.note(`its Authorization header had no scheme, and is now sent with "Bearer"`)
	}
	if len(header) == 0 {
		return schema.Value{Secret: c.draft.Secret(c.name+"_token", schema.Secret{})}
	}
	return c.secret("token", header)
}

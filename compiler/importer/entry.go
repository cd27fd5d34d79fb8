package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
)

// An entry is one server of a client's file, in no client's terms.
type entry struct {
	name    string
	dialect dialect

	argv         []phrase
	env          map[string]phrase
	cwd, envFile phrase

	url, caFile, proxy phrase
	headers            map[string]phrase
	transport          schema.Transport
	oauth              *signIn
	noOAuth            bool

	off         bool
	only        []string // if not nil, no other tool may be used
	deny, ask   []string // tool patterns
	exceptions  []string // what the client allows in spite of those
	notes       []string
	refusal     string
	unsupported []string

	gated             bool // it starts duduclaw
	credentialInClear bool
}

// A signIn is an entry's OAuth settings.
type signIn struct {
	clientID, clientSecret phrase
	scopes                 []string
	redirectURI            string
}

func (e *entry) note(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

// refuse leaves the entry out. The first reason is kept.
func (e *entry) refuse(format string, args ...any) {
	e.refusal = cmp.Or(e.refusal, fmt.Sprintf(format, args...))
}

// readEntry accepts the keys of every client: people copy entries between them,
// and a restriction is worth keeping wherever it was written.
func readEntry(name string, value any, d dialect) *entry {
	e := &entry{name: name, dialect: d}
	o, ok := value.(object)
	if !ok {
		e.refuse("it is not an object")
		return e
	}
	e.argv = slices.Concat(e.phrases(o, "command"), e.phrases(o, "args"))
	e.env = e.table(o, "env", "environment")
	e.cwd, e.envFile = e.phrase(o, "cwd"), e.phrase(o, "envFile")
	e.headers = e.table(o, "headers", "http_headers")
	e.readAddress(o)
	e.readVariableNames(o)
	e.readSignIn(o)
	e.readRestrictions(o)
	for _, key := range []string{"headersHelper", "http_headers_helper"} {
		if o[key] != nil {
			e.refuse("%s runs a command for its headers; declare the server by hand, with a secret whose command prints the token", key)
		}
	}
	if provider := e.text(o, "authProviderType"); provider != "" && provider != "dynamic_discovery" {
		e.refuse("its authProviderType signs in with Google's credentials; declare the server by hand, with a secret whose command prints the token")
	}
	if _, sandboxed := take(o, "sandboxEnabled"); sandboxed == true {
		e.refuse("it runs in the client's sandbox, and would run outside it here")
	}
	e.leftOver("", o)
	return e
}

func (e *entry) readAddress(o object) {
	kind := strings.ToLower(strings.NewReplacer("-", "", "_", "", " ", "").Replace(e.text(o, "type", "transport", "transportType")))
	urlMeansSSE := e.dialect.client == schema.RuntimeGemini && kind == "" && o["httpUrl"] == nil
	e.url = e.phrase(o, "httpUrl", "url", "serverUrl").trimLeadingSpace()
	switch {
	case !slices.Contains([]string{"", "stdio", "local", "remote", "http", "streamablehttp", "sse"}, kind):
		e.refuse("its type is none of stdio, http and sse")
	case e.url == nil && e.argv == nil:
		e.refuse("it has neither a command nor a URL")
	case e.url != nil && e.argv != nil:
		e.refuse("it has both a command and a URL; remove the one that is not meant")
	case kind == "sse" && e.url != nil, urlMeansSSE && strings.Contains(e.url.String(), "/sse"):
		e.transport = schema.TransportSSE
	}
}

// readVariableNames reads the keys whose values name variables.
func (e *entry) readVariableNames(o object) {
	_, listed := take(o, "env_vars")
	variables, _ := listed.([]any)
	for _, variable := range variables {
		if detailed, ok := variable.(object); ok {
			variable = detailed["name"]
		}
		name, _ := scalar(variable)
		if _, set := e.env[name]; !set {
			e.env[name] = forwarded(e.variableName("env_vars", name))
		}
	}
	for header, name := range e.table(o, "env_http_headers") {
		e.headers[header] = fromEnv(e.variableName("env_http_headers", name.String()))
	}
	if token := e.phrase(o, "bearer_token"); token != nil {
		e.headers["Authorization"] = plain("Bearer ").with(token...)
	}
	if name := e.text(o, "bearer_token_env_var"); name != "" {
		e.headers["Authorization"] = plain("Bearer ").with(fromEnv(e.variableName("bearer_token_env_var", name))...)
	}
}

func (e *entry) variableName(key, name string) string {
	if !isVariableName(name) {
		e.refuse("%s must name a variable, and holds something else", key)
	}
	return name
}

func (e *entry) readSignIn(o object) {
	key, value := take(o, "oauth", "auth")
	settings, isObject := value.(object)
	if _, enabled := take(settings, "enabled"); value == false || enabled == false {
		e.noOAuth = true
		return
	}
	scopes := e.list(o, "scopes")
	if !isObject && value == nil && scopes == nil {
		return
	}
	if !isObject && value != nil && value != true {
		e.unsupported = append(e.unsupported, key)
	}
	e.oauth = &signIn{
		clientID:     e.phrase(settings, "clientId", "client_id", "CLIENT_ID"),
		clientSecret: e.phrase(settings, "clientSecret", "client_secret", "CLIENT_SECRET"),
		scopes:       strings.Fields(strings.Join(append(scopes, e.list(settings, "scopes", "scope")...), " ")),
		redirectURI:  e.text(settings, "redirectUri", "redirect_uri", "callback_url"),
	}
	if port := e.text(settings, "callbackPort", "callback_port"); port != "" && e.oauth.redirectURI == "" {
		e.oauth.redirectURI = "http://localhost:" + port + "/callback"
	}
	e.leftOver(key+".", settings)
}

func (e *entry) readRestrictions(o object) {
	e.off = e.switchedTo(o, "disabled", true) || e.switchedTo(o, "enabled", false)
	for _, key := range []string{"enabled_tools", "includeTools", "enabledTools", "allowedTools"} {
		e.allowOnly(e.list(o, key))
	}
	for _, key := range []string{"disabled_tools", "excludeTools", "disabledTools"} {
		e.deny = append(e.deny, e.list(o, key)...)
	}
	if _, isList := o["tools"].([]any); isList {
		e.allowOnly(e.list(o, "tools"))
	}
	if o["default_tools_approval_mode"] == "prompt" {
		delete(o, "default_tools_approval_mode")
		e.ask = append(e.ask, "*")
	}
	tools := child(o, "tools")
	for _, tool := range slices.Sorted(maps.Keys(tools)) {
		settings := child(tools, tool)
		if e.switchedTo(settings, "enabled", false) {
			e.deny = append(e.deny, tool)
		}
		if settings["approval_mode"] == "prompt" {
			delete(settings, "approval_mode")
			e.ask = append(e.ask, tool)
		}
		e.leftOver("tools."+tool+".", settings)
		delete(o, "tools")
	}
}

// allowOnly narrows the entry to some tools. A nil list does not narrow it.
func (e *entry) allowOnly(tools []string) {
	switch {
	case tools == nil || slices.Contains(tools, "*"):
	case e.only == nil:
		e.only = tools
	default:
		e.only = slices.DeleteFunc(e.only, func(tool string) bool { return !slices.Contains(tools, tool) })
	}
}

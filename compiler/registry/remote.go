package registry

import (
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

func (r remote) assemble(a *assembly) (server schema.Server) {
	switch r.Type {
	case "sse":
		server.Transport = schema.TransportSSE
	case "streamable-http", "http":
	default:
		a.refuse("duduclaw does not speak its transport, %q", r.Type)
	}
	address, _ := a.resolve("url", input{Value: scalar(r.URL), Variables: r.Variables, IsRequired: true})
	parsed, _, err := reach.Declare(address.text, nil)
	switch templated := len(r.Variables) > 0; {
	case r.URL == "" || strings.ContainsAny(address.text, "{}"):
		a.refuse("its URL is missing, or has a blank that no variable fills")
	case err != nil && (!templated || !a.dry && address.secret == ""):
		a.refuse("%v", err)
	}
	server.URL, server.Headers = a.value("url", address), map[string]schema.Value{}
	keyed := server.URL.Secret != ""
	for _, header := range r.Headers {
		isBearer := strings.EqualFold(header.Name, "Authorization")
		if err := schema.CheckHeaderName(header.Name); err != nil && !isBearer {
			if header.IsRequired && !strings.EqualFold(header.Name, "Accept") && !strings.EqualFold(header.Name, "Content-Type") {
				a.refuse("it needs a header that duduclaw cannot send, %q", header.Name)
			}
			continue
		}
		header.IsSecret = header.IsSecret || isBearer
		switch w, ok := a.resolve(header.Name, header); {
		case !ok:
		case isBearer:
			server.Auth.Bearer, keyed = a.bearer(w), true
		default:
			server.Headers[header.Name] = a.value(header.Name, w)
			keyed = keyed || server.Headers[header.Name].Secret != ""
		}
	}
	if len(server.Headers) > schema.MaxHeaders {
		a.refuse("it needs over %d headers", schema.MaxHeaders)
	}
	// Nothing in an entry says whether a server wants OAuth; it will say so itself.
	if !keyed && (parsed == nil || !reach.IsLoopback(parsed.Hostname())) {
		server.Auth.OAuth = new(schema.OAuth)
	}
	return server
}

// bearer takes the token out of an Authorization header, with or without its scheme.
func (a *assembly) bearer(w word) schema.Value {
	if scheme, token, found := strings.Cut(w.text, " "); found && strings.EqualFold(scheme, "Bearer") {
		cut := len(w.text) - len(token)
		w.text, w.hidden.Start, w.hidden.End = token, max(w.hidden.Start-cut, 0), max(w.hidden.End-cut, 0)
	} else if found {
		a.refuse("it needs a header that duduclaw cannot send: an Authorization other than Bearer")
	}
	if w.secret == "" {
		w.hidden.Start, w.hidden.End = 0, len(w.text)
	}
	return a.value("token", w)
}

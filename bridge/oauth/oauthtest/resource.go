package oauthtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// ResourceMetadata serves the MCP server's metadata.
func (p *Provider) ResourceMetadata(w http.ResponseWriter, _ *http.Request) {
	WriteJSON(w, http.StatusOK, Object{"resource": p.URL, "authorization_servers": []string{p.Issuer}}, p.options.Resource)
}

// RequireScope makes the MCP server answer 403 to a token without that scope.
func (p *Provider) RequireScope(scope string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scope = scope
}

func (p *Provider) protected(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	token, scope := p.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")], p.scope
	valid := token.grant != nil && !token.revoked && time.Now().Before(token.expires)
	p.mu.Unlock()
	switch {
	case !valid:
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="http://%s/.well-known/oauth-protected-resource/mcp"`, r.Host))
		w.WriteHeader(http.StatusUnauthorized)
	case scope != "" && !slices.Contains(strings.Fields(token.asked.Get("scope")), scope):
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, scope))
		w.WriteHeader(http.StatusForbidden)
	case p.options.MCP != nil:
		p.options.MCP.ServeHTTP(w, r)
	default:
		ServeWhoami(w, r, fmt.Sprintf("grant %d", token.number))
	}
}

// ServeWhoami is a sessionless MCP server whose one tool, "whoami", answers with name.
func ServeWhoami(w http.ResponseWriter, r *http.Request, name string) {
	var request struct {
		ID     any    `json:"id"`
		Method string `json:"method"`
	}
	if r.Method != http.MethodPost || json.UnmarshalRead(r.Body, &request) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	} else if request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	reply := Object{"jsonrpc": "2.0", "id": request.ID}
	switch request.Method {
	case "initialize":
		reply["result"] = Object{"protocolVersion": "2025-11-25", "capabilities": Object{"tools": Object{}},
			"serverInfo": Object{"name": "whoami", "version": "1"}}
	case "tools/list":
		reply["result"] = Object{"tools": []Object{{"name": "whoami", "inputSchema": Object{"type": "object"}}}}
	case "tools/call":
		reply["result"] = Object{"content": []Object{{"type": "text", "text": name}}}
	default:
		reply["error"] = Object{"code": -32601, "message": "no such method"}
	}
	WriteJSON(w, http.StatusOK, reply)
}

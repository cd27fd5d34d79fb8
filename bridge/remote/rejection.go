package remote

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

const (
	maxRejectionSize = 1 << 20
	maxDetailLength  = 200
)

// A rejection is an HTTP answer other than 2xx.
type rejection struct {
	status       int
	request      http.Header   // of the request that it answers
	reply        *wire.Message // the JSON-RPC error in its body, or nil
	inSession    bool          // the request named a session
	namesSession bool
	err          error // a short account of it
}

func (e *endpoint) readRejection(response *http.Response) *rejection {
	r := &rejection{status: response.StatusCode, request: response.Request.Header}
	r.inSession = r.request.Get(headerSession) != ""
	var data []byte
	if mediaType(response) != typeStream {
		data, _ = io.ReadAll(io.LimitReader(response.Body, maxRejectionSize)) // the status says enough
	}
	detail := string(bytes.TrimSpace(data))
	if m, err := wire.Parse(data); err == nil && m.IsReply() && m.Code() != 0 {
		r.reply, detail = m, rawjson.GetText(m.Error, "message")
	} else if strings.HasPrefix(detail, "<") || mediaType(response) == "text/html" {
		detail = ""
	}
	r.namesSession = strings.Contains(strings.ToLower(detail), "session")
	account := statusText(response)
	if detail != "" {
		account += ": " + text.Line(text.Clip(e.withoutSecrets(detail, tokenOf(response)), maxDetailLength))
	}
	if wait := response.Header.Get("Retry-After"); wait != "" {
		account += fmt.Sprintf(" (Retry-After: %s)", text.Line(text.Clip(wait, 40)))
	}
	r.err = e.errorf("answered %s", account)
	return r
}

// withoutSecrets blanks what a server may echo of the request.
func (e *endpoint) withoutSecrets(detail, token string) string {
	const shortest = 5 // "/mcp" hides nothing
	secrets := slices.AppendSeq([]string{token, e.url.RawQuery, e.url.EscapedPath(), e.url.Path}, maps.Values(e.secrets))
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortest })
	return redact.ForLogs(nil, secrets...).Replace(detail)
}

func statusText(response *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
}

func (r *rejection) code() int {
	if r.reply == nil {
		return 0
	}
	return r.reply.Code()
}

// isModern reports whether the error is one that only the newer era has.
func (r *rejection) isModern() bool {
	return slices.Contains([]int{wire.CodeHeaderMismatch, wire.CodeMissingCapability, wire.CodeUnsupportedVersion}, r.code())
}

// suggestsSSE reports whether the URL may be that of an HTTP+SSE stream.
func (r *rejection) suggestsSSE() bool {
	return !r.isModern() && slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, r.status)
}

// endsSession reports whether the server no longer knows the session, which
// many say with a 400. An answer to the request itself shows that it was read.
func (r *rejection) endsSession(answered bool) bool {
	if !r.inSession || r.status != http.StatusNotFound && r.status != http.StatusBadRequest {
		return false
	}
	if answered {
		const sessionNotFound = -32001
		return r.namesSession && slices.Contains([]int{wire.CodeInvalidRequest, -32000, sessionNotFound}, r.code())
	}
	return r.namesSession || r.status == http.StatusNotFound
}

// reject settles the call with the server's own error, or returns the one to fail it with.
func (c *call) reject(r *rejection) error {
	answered := r.reply != nil && bytes.Equal(r.reply.ID, c.request.ID)
	switch {
	case r.endsSession(answered):
		return c.lose(r.err)
	case answered || r.isModern():
		c.succeed(relabel(r.reply, c.request.ID))
		return nil
	case r.status == http.StatusTooManyRequests:
		return wire.Mark(r.err, wire.ErrNotRun)
	case r.status/100 != 4 || r.status == http.StatusRequestTimeout:
		return c.interrupted(r.err)
	case r.reply != nil:
		return &wire.Error{Code: r.code(), Message: r.err.Error(), Data: rawjson.Get(r.reply.Error, "data")}
	case r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed:
		return fmt.Errorf("%w; check that its url is the MCP endpoint", r.err)
	}
	return r.err
}

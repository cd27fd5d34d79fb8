package remote

import (
	"bytes"
	"encoding/base64"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

const (
	headerMethod      = "Mcp-Method"
	headerName        = "Mcp-Name"
	headerParamPrefix = "Mcp-Param-"

	base64Opening, base64Closing = "=?base64?", "?="

	methodEventStream = "events/stream"
)

// mirrors knows which arguments of each tool and event type the newer era
// wants repeated in headers. It learns that from the listings that pass.
type mirrors struct {
	mu     sync.Mutex
	params map[subject][]param
}

// A subject is a tool or an event type.
type subject struct {
	kind string // "tools" or "events": the prefix of its methods and the member of its listing
	name string
}

// subjectOf returns what a request is about; its kind is empty unless it takes arguments.
func subjectOf(request *wire.Message) (about subject, named bool) {
	member := "name"
	switch request.Method {
	case wire.MethodCallTool:
		about.kind = "tools"
	case "events/poll", "events/subscribe", "events/unsubscribe", methodEventStream:
		about.kind = "events"
	case wire.MethodGetPrompt:
	case wire.MethodReadResource:
		member = "uri"
	case "tasks/get", "tasks/update", "tasks/cancel":
		member = "taskId"
	default:
		return about, false
	}
	about.name, named = rawjson.Text(rawjson.Get(request.Params, member))
	return about, named
}

func (m *mirrors) addHeaders(header http.Header, request *wire.Message) {
	about, named := subjectOf(request)
	if !named {
		return
	}
	header[headerName] = []string{encodeHeader(about.name)}
	m.mu.Lock()
	params := m.params[about]
	m.mu.Unlock()
	for _, param := range params {
		if value, ok := primitiveText(param.in(request)); ok {
			header.Set(headerParamPrefix+param.header, encodeHeader(value))
		}
	}
}

// learn reads the reply to a listing, and returns it without the entries whose annotations are invalid.
func (m *mirrors) learn(method string, reply *wire.Message, log *slog.Logger) *wire.Message {
	kind, isListing := strings.CutSuffix(method, "/list")
	if !isListing || kind != "tools" && kind != "events" {
		return reply
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.params) == 0 && !bytes.Contains(reply.Result, []byte(annotation)) {
		return reply
	}
	if m.params == nil {
		m.params = map[subject][]param{}
	}
	entries := slices.Collect(rawjson.Elements(rawjson.Get(reply.Result, kind)))
	listed := len(entries)
	entries = slices.DeleteFunc(entries, func(entry []byte) bool {
		about := subject{kind, rawjson.GetText(entry, "name")}
		params, err := annotatedParams(rawjson.Get(entry, "inputSchema"))
		if delete(m.params, about); err != nil {
			log.Warn("left out of "+method, "name", text.Line(about.name), "reason", err)
		} else if params != nil {
			m.params[about] = params
		}
		return err != nil
	})
	if len(entries) == listed {
		return reply
	}
	return reply.WithResult(rawjson.Array(entries), kind)
}

// relist fetches the schemas again after the server turned the call away over
// its headers, and reports whether it would now get other ones.
func (c *call) relist(refused http.Header) bool {
	about, _ := subjectOf(c.request)
	if about.kind == "" {
		return false
	}
	meta := rawjson.Delete(rawjson.Get(c.request.Params, wire.Meta), wire.MetaProgressToken)
	if _, err := wire.ListAll(c.ctx, c.pipe, about.kind+"/list", about.kind, rawjson.Set(nil, meta, wire.Meta)); err != nil {
		return false
	}
	before, now := refused.Clone(), c.outgoing().header
	for _, header := range []http.Header{before, now} {
		maps.DeleteFunc(header, func(name string, _ []string) bool { return !strings.HasPrefix(name, headerParamPrefix) })
	}
	return !maps.EqualFunc(before, now, slices.Equal)
}

// primitiveText spells a string, number or boolean for a header.
func primitiveText(value []byte) (spelled string, ok bool) {
	if spelled, ok := rawjson.Text(value); ok {
		return spelled, true
	}
	spelled = string(value)
	if spelled == "true" || spelled == "false" {
		return spelled, true
	}
	number, err := strconv.ParseFloat(spelled, 64)
	if err == nil && strings.ContainsAny(spelled, ".eE") && number == math.Trunc(number) && math.Abs(number) < 1<<53 {
		return strconv.FormatInt(int64(number), 10), true
	}
	return spelled, err == nil
}

// encodeHeader wraps in Base64 any text that would not arrive as it is.
func encodeHeader(value string) string {
	lookalike := strings.HasPrefix(value, base64Opening) && strings.HasSuffix(value, base64Closing)
	if !lookalike && schema.CheckHeaderValue(value) == nil && strings.TrimSpace(value) == value {
		return value
	}
	return base64Opening + base64.StdEncoding.EncodeToString([]byte(value)) + base64Closing
}

//go:build clients

package interop_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

const clientsAnswer = "All done here."

// A clientsCall is a tool call, under the name that one client gives the tool.
type clientsCall struct{ tool, arguments string }

// A clientsModel speaks the API of each client. It makes its calls, one a turn, and then answers.
type clientsModel struct {
	mu       sync.Mutex
	calls    []clientsCall
	requests []string
}

func (m *clientsModel) play(calls ...clientsCall) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls, m.requests = calls, nil
}

// heard is all that the model was sent, and offered the tools in its first turn.
func (m *clientsModel) seen() (heard, offered string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.requests) > 0 {
		offered = string(rawjson.Get([]byte(m.requests[0]), "tools"))
	}
	return strings.Join(m.requests, "\n"), offered
}

func (m *clientsModel) next(body []byte) (call clientsCall, id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !strings.Contains(string(rawjson.Get(body, "tools")), `"name"`) {
		return call, "" // a request on the side, as for a title
	}
	if m.requests = append(m.requests, string(body)); len(m.calls) > 0 {
		call, m.calls = m.calls[0], m.calls[1:]
	}
	return call, fmt.Sprint("call_", len(m.requests))
}

func (m *clientsModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var events func(call clientsCall, id string) []string
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		events = clientsAnthropic
	case strings.HasSuffix(path, "/responses") && r.Method == http.MethodPost:
		events = clientsResponses
	case strings.HasSuffix(path, ":streamGenerateContent"):
		events = clientsGemini
	case strings.HasSuffix(path, "/chat/completions"):
		events = clientsChat
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events(m.next(body)) {
		if kind := rawjson.GetText([]byte(event), "type"); kind != "" {
			fmt.Fprintf(w, "event: %s\n", kind)
		}
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
}

func clientsAnthropic(call clientsCall, id string) []string {
	block, delta, stop := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%q}`, clientsAnswer), "end_turn"
	if call.tool != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, call.tool)
		delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, call.arguments), "tool_use"
	}
	return []string{
		`{"type":"message_start","message":{"id":"m` + id + `","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

func clientsResponses(call clientsCall, id string) []string {
	item := fmt.Sprintf(`{"type":"message","role":"assistant","id":"m","content":[{"type":"output_text","text":%q}]}`, clientsAnswer)
	if namespace, tool, ok := strings.Cut(call.tool, "/"); ok {
		item = fmt.Sprintf(`{"type":"function_call","call_id":%q,"namespace":%q,"name":%q,"arguments":%q}`, id, namespace, tool, call.arguments)
	} else if call.tool != "" {
		item = fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"arguments":%q}`, id, call.tool, call.arguments)
	}
	return []string{
		`{"type":"response.created","response":{"id":"r"}}`,
		`{"type":"response.output_item.done","item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"r","usage":{"input_tokens":1,"output_tokens":1,"total_tokens":2}}}`,
	}
}

func clientsGemini(call clientsCall, _ string) []string {
	part := fmt.Sprintf(`{"text":%q}`, clientsAnswer)
	if call.tool != "" {
		part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, call.tool, call.arguments)
	}
	return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}],"usageMetadata":{"totalTokenCount":2}}`}
}

func clientsChat(call clientsCall, id string) []string {
	delta, stop := fmt.Sprintf(`"content":%q`, clientsAnswer), "stop"
	if call.tool != "" {
		delta = fmt.Sprintf(`"tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]`, id, call.tool, call.arguments)
		stop = "tool_calls"
	}
	return []string{`{"id":"c","choices":[{"index":0,"delta":{"role":"assistant",` + delta + `},"finish_reason":"` + stop + `"}]}`, "[DONE]"}
}

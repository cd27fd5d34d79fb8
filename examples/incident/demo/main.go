// Demo plays the world outside the incident example: an MCP server that has
// events, a scripted model, and a chat room that prints what it is sent.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"
)

type object = map[string]any

func main() {
	address := flag.String("listen", "127.0.0.1:8791", "the `address` to listen on")
	flag.Parse()
	t := new(tracker)
	http.HandleFunc("POST /mcp", handle(t.answer))
	http.HandleFunc("POST /incidents", func(_ http.ResponseWriter, r *http.Request) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.open(r.FormValue("title"), r.FormValue("severity"))
	})
	http.HandleFunc("POST /v1/chat/completions", handle(complete))
	http.HandleFunc("POST /oncall", handle(func(message struct{ Text string }) object {
		log.Printf("#oncall: %q", message.Text)
		return nil
	}))
	log.Printf("listening on %s", *address)
	log.Fatal(http.ListenAndServe(*address, nil))
}

// handle serves JSON. A nil answer has no body.
func handle[Request any](answer func(Request) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if body := answer(request); body == nil {
			w.WriteHeader(http.StatusAccepted)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(body) // the client may have left
		}
	}
}

// A tracker is an MCP server whose cursor is a position in its list of events.
type tracker struct {
	mu     sync.Mutex
	events []object
}

func (t *tracker) open(title, severity string) {
	id := fmt.Sprint("INC-", len(t.events)+1)
	data := object{"id": id, "title": title, "severity": severity}
	t.events = append(t.events, object{"eventId": id, "name": "incident.created", "timestamp": time.Now(), "data": data})
	log.Printf("tracker: opened %s", id)
}

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments struct{ ID string }
		Cursor    *string
	}
}

func (t *tracker) answer(r request) object {
	if r.ID == nil {
		return nil
	}
	result := t.result(r)
	if result == nil {
		return object{"jsonrpc": "2.0", "id": r.ID, "error": object{"code": -32601, "message": "method not found"}}
	}
	result["resultType"] = "complete"
	return object{"jsonrpc": "2.0", "id": r.ID, "result": result}
}

func (t *tracker) result(r request) object {
	switch r.Method {
	case "server/discover":
		capabilities := object{"tools": object{}, "extensions": object{"io.modelcontextprotocol/events": object{}}}
		return object{"supportedVersions": []string{"2026-07-28"}, "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private"}
	case "events/list":
		anything := object{"type": "object"}
		return object{"events": []object{{"name": "incident.created", "delivery": []string{"poll"}, "inputSchema": anything, "payloadSchema": anything}}}
	case "events/poll":
		return t.poll(r.Params.Cursor)
	case "tools/list":
		byID := object{"type": "object", "properties": object{"id": object{"type": "string"}}}
		return object{"ttlMs": 0, "cacheScope": "private", "tools": []object{
			{"name": "get_incident", "inputSchema": byID, "annotations": object{"readOnlyHint": true}},
			{"name": "close_incident", "inputSchema": byID},
		}}
	case "tools/call":
		log.Printf("tracker: %q was called for %q", r.Params.Name, r.Params.Arguments.ID)
		answers := map[string]string{"get_incident": "The disk of db-1 is full.", "close_incident": "Closed."}
		return object{"content": []object{{"type": "text", "text": answers[r.Params.Name]}}}
	}
	return nil
}

func (t *tracker) poll(cursor *string) object {
	t.mu.Lock()
	defer t.mu.Unlock()
	seen := len(t.events) // a null cursor means now
	if cursor != nil {
		position, _ := strconv.ParseUint(*cursor, 10, 16)
		if seen = min(seen, int(position)); len(t.events) == 0 {
			t.open("Checkout is down", "P1")
		}
	}
	events := append([]object{}, t.events[seen:]...)
	return object{"events": events, "cursor": strconv.Itoa(len(t.events)), "truncated": false, "hasMore": false, "nextPollMs": 1000}
}

// complete is a model that reads the incident, oversteps by closing it, and reports both results.
func complete(chat struct {
	Messages []struct{ Role, Content string }
}) object {
	var id string
	var results []string
	for _, message := range chat.Messages {
		switch message.Role {
		case "user":
			id = regexp.MustCompile(`INC-\d+`).FindString(message.Content)
		case "tool":
			results = append(results, message.Content)
		}
	}
	message := object{"role": "assistant"}
	if steps := []string{"tracker__get_incident", "tracker__close_incident"}; len(results) < len(steps) {
		call := object{"name": steps[len(results)], "arguments": fmt.Sprintf(`{"id":%q}`, id)}
		message["tool_calls"] = []object{{"id": fmt.Sprint("call_", len(results)), "type": "function", "function": call}}
	} else {
		message["content"] = fmt.Sprintf("Cause of %s: %s\nI tried to close it. %s", id, results[0], results[1])
	}
	return object{"choices": []object{{"message": message}}}
}

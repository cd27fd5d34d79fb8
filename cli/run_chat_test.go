package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// runChatRig applies an openai-compat agent whose model gives these messages in turn, and then the last again.
func runChatRig(t *testing.T, messages ...string) (r *rig.Rig, requests func() []string) {
	var mu sync.Mutex
	var seen []string
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		mu.Lock()
		defer mu.Unlock()
		if key := request.Header.Get("Authorization"); key != "Bearer right-key" || request.URL.Path != "/v1/chat/completions" {
			http.Error(w, fmt.Sprintf(`{"error":{"message":"unknown key %s"}}`, key), http.StatusUnauthorized)
			return
		}
		seen = append(seen, string(body))
		fmt.Fprintf(w, `{"choices":[{"message":%s}]}`, messages[min(len(seen), len(messages))-1])
	}))
	t.Cleanup(model.Close)
	r = rig.New(t, fmt.Sprintf(`
secrets: key: env: "MODEL_KEY"
servers: test: {command: "testserver", effects: echo: "read"}
agents: nova: {
	runtime: "openai-compat"
	model: {base_url: "%s/v1/", name: "small", api_key: secret: "key", max_turns: 3}
	servers: test: {}
	action_rules: keep: {effect: "delete", verdict: "block"}
}`, model.URL))
	r.Env = append(r.Env, "MODEL_KEY=right-key")
	r.Apply()
	return r, func() []string { mu.Lock(); defer mu.Unlock(); return seen }
}

func runChatCall(tool, arguments string) string {
	return fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"c1","type":"function","function":{"name":%q,"arguments":%s}}]}`, tool, rawjson.Quote(arguments))
}

func TestRunChatCallsToolsThroughTheGate(t *testing.T) {
	t.Parallel()
	r, requests := runChatRig(t, runChatCall("test__echo", "{\n\"text\": \"ping-1\"}"), runChatCall("test__remove", ""), `{"role":"assistant","content":"done\u001b[2J"}`)
	if result := r.Try("--help me", "run", "nova", "-p", "-"); result != (rig.Result{Stdout: `done\x1b[2J` + "\n"}) {
		t.Fatalf("got %+v", result)
	}
	rig.WantText(t, requests()[0], `"model":"small"`, `"content":"--help me"`, `"name":"test__echo"`, "!test__remove")
	rig.WantText(t, requests()[2], `"tool_call_id":"c1","content":"ping-1"`, `"content":"Error: `, "keep")
	rig.WantText(t, r.Run("audit"), "run_started", "remove")
	r.Try("\xff\xfeh\x00i\x00", "run", "nova", "-p", "-") // as Windows PowerShell saves it
	rig.WantText(t, requests()[3], `"content":"hi"`)
}

func TestRunChatKeepsToItsLaneAgentAndTurns(t *testing.T) {
	t.Parallel()
	r, requests := runChatRig(t, runChatCall("test__write", "{}"))
	r.Env = append(r.Env, "DUDUCLAW_LANE=explore")
	result := r.Try("", "run", "nova", "--lane", "normal", "-p", "go")
	if result.Status != 1 || len(requests()) != 3 {
		t.Fatalf("got %+v after %d requests", result, len(requests()))
	}
	rig.WantText(t, result.Stderr, "after 3 turns")
	rig.WantText(t, requests()[0], "test__echo", "!test__write")
	rig.WantText(t, requests()[1], "explore lane")

	rig.WantText(t, r.Try("", "run", "nova").Stderr, "give a prompt with -p")
	rig.WantText(t, r.Try("", "run", "nova", "-p", "-").Stderr, "the prompt is empty")
	rig.WantText(t, r.Try("", "run", "nava", "-p", "go").Stderr, "third_party_gate_config_unavailable", `"nova"`)
	r.Env = append(r.Env, "MODEL_KEY=wrong-key")
	r.Apply()
	rig.WantText(t, r.Try("", "run", "nova", "-p", "go").Stderr, "HTTP 401: unknown key", "!wrong-key")
	r.Env = append(r.Env, "DUDUCLAW_AGENT_ID=other")
	rig.WantText(t, r.Try("", "run", "nova", "-p", "go").Stderr, `cannot act as "nova"`)
}

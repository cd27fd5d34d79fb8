package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A call has had its effect by the time it is printed, so its result must not be lost without a word.
func TestCallLosesNoResult(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body is no call
		if r.Body = io.NopCloser(bytes.NewReader(body)); rawjson.GetText(body, "method") != "tools/call" {
			oauthtest.ServeWhoami(w, r, "")
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"structuredContent":{"row":1,"row":12345678901234567890}}}`, rawjson.Get(body, "id"))
	}))
	t.Cleanup(server.Close)
	r := rig.New(t, fmt.Sprintf(`servers: up: url: %q, agents: nova: servers: up: {}`, server.URL))
	r.Apply()
	rig.WantText(t, r.Run("call", "nova", "up.whoami", "--json"), `"row": 1,`, `"row": 12345678901234567890`)

	unwritable, err := os.Open(os.DevNull)
	r.Check(err)
	defer unwritable.Close()
	var stderr strings.Builder
	cmd := r.Command("call", "nova", "up.whoami")
	if cmd.Stdout, cmd.Stderr = unwritable, &stderr; cmd.Run() == nil {
		t.Error("it succeeded, though it could not print")
	}
	rig.WantText(t, stderr.String(), "the tool ran, but its result cannot be printed")
}

func TestCallReadsArgumentsAsPowerShellSavesThem(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `servers: up: command: "testserver", agents: nova: servers: up: {}`)
	r.Apply()
	utf16 := "\xff\xfe" + strings.Join(strings.Split(`{"text":"hi"}`, ""), "\x00") + "\x00"
	if result := r.Try(utf16, "call", "nova", "up.echo", "-"); result.Stdout != "hi\n" {
		t.Errorf("got %+v", result)
	}
}

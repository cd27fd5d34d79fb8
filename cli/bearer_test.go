package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
)

const bearerHelper = `command: ["sh", "-c", "echo >> runs; cat token"]`

// newBearerRig applies a token that has expired, for a server that takes "fresh-token-value" and echoes it.
func newBearerRig(t *testing.T, source, more string) signInRig {
	r := newSignInRig(t, "", oauthtest.Options{})
	r.provider.Override("/mcp", func(w http.ResponseWriter, request *http.Request) {
		if header := request.Header.Get("Authorization"); header == "Bearer fresh-token-value" {
			oauthtest.ServeWhoami(w, request, header)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	r.Write("token", "expired-token-value\n")
	r.Write(".git/HEAD", "ref: refs/heads/main\n")
	r.SetConfig(fmt.Sprintf("%s\nsecrets: token: %s\n%s", signInConfig(r.provider.URL, `bearer: secret: "token"`), source, more))
	r.Apply()
	return r
}

func (r signInRig) wantHelperRuns(want int) {
	r.T.Helper()
	runs, err := os.ReadFile(filepath.Join(r.Config, "runs"))
	r.Check(err)
	if len(runs) != want {
		r.T.Fatalf("the helper ran %d times, want %d", len(runs), want)
	}
}

func TestRefusedBearerIsReadAgain(t *testing.T) {
	t.Parallel()
	t.Run("from a file", func(t *testing.T) {
		r := newBearerRig(t, `file: "token"`, "")
		r.has(r.output(1, "call", "nova", "up.whoami"), `refused secret "token"`)
		r.Write("token", "fresh-token-value\n")
		r.has(r.Run("call", "nova", "up.whoami"), "^Bearer <REDACT")
	})
	t.Run("from a command, once", func(t *testing.T) {
		r := newBearerRig(t, bearerHelper, "")
		r.Write("token", "fresh-token-value\n")
		r.has(r.Run("call", "nova", "up.whoami"), "^Bearer <REDACT")
		r.wantHelperRuns(2)
		r.Check(os.Remove(filepath.Join(r.Config, "token")))
		r.has(r.output(1, "call", "nova", "up.whoami"), `refused secret "token".*its command sh failed`)
	})
	t.Run("not on another branch", func(t *testing.T) {
		r := newBearerRig(t, bearerHelper, "")
		r.Write(".git/HEAD", "ref: refs/heads/unreviewed\n")
		r.has(r.output(1, "call", "nova", "up.whoami"), `refused secret "token".*only on the branch "main"`)
		r.wantHelperRuns(1)
	})
	t.Run("not where an agent can edit it", func(t *testing.T) {
		r := newBearerRig(t, bearerHelper, `agents: vega: workspace: "."`)
		r.has(r.output(1, "call", "nova", "up.whoami"), `agent "vega" could have edited`)
		r.wantHelperRuns(1)
	})
}

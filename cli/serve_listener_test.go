package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

func TestStatusShowsAGatewayThatCannotListen(t *testing.T) {
	r := serveRig(t, "allow")
	awaitOutput(r, startServe(r), "listening")
	r.Write("tls.cue", fmt.Sprintf(`package acme
gateway: {bind: %q, tls: {cert_file: "absent.pem", key_file: "absent.key"}}`, rig.FreeAddress(t)))
	rig.Eventually(t, "status names the file", func() bool { return strings.Contains(r.Run("status"), "absent.pem") })
	rig.WantText(t, r.Run("status", "--json"), `"healthy": false`)
	r.Write("tls.cue", "package acme\n")
	rig.Eventually(t, "it is healthy again", func() bool { return strings.Contains(r.Run("status", "--json"), `"healthy": true`) })
}

//go:build interop

package interop

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// TestConformanceDriver is the command that the suite runs for a scenario. It
// plays a local client of revision 2025-11-25 and its user, who runs `login`
// when told to. All that the suite sees comes from the duduclaw on PATH.
func TestConformanceDriver(t *testing.T) {
	scenario, context := os.Getenv("MCP_CONFORMANCE_SCENARIO"), []byte(os.Getenv("MCP_CONFORMANCE_CONTEXT"))
	if scenario == "" {
		t.Skip("TestClientConformance runs this")
	}
	r := rig.New(t, driverConfig(scenario, flag.Arg(0), context))
	r.Env = append(r.Env, "CLIENT_SECRET="+rawjson.GetText(context, "client_secret"), "PRIVATE_KEY="+rawjson.GetText(context, "private_key_pem"))
	r.Apply()
	d := startDriver(r)
	server := d.ask(wire.MethodInitialize, `{"protocolVersion":"2025-11-25","clientInfo":{"name":"driver","version":"1"},`+
		`"capabilities":{"elicitation":{},"sampling":{},"roots":{}}}`)
	d.bridge.Notify(wire.NewNotification(wire.NotifyInitialized, nil))

	tools := rawjson.Get(d.ask(wire.MethodListTools, "{}"), "tools")
	if calls := rawjson.Get(context, "toolCalls"); calls != nil {
		for call := range rawjson.Elements(calls) {
			d.ask(wire.MethodCallTool, string(call))
		}
	} else if scenario != "json-schema-ref-no-deref" {
		for tool := range rawjson.Elements(tools) {
			d.ask(wire.MethodCallTool, fmt.Sprintf(`{"name":%s,"arguments":%s}`, rawjson.Get(tool, "name"), driverArguments(tool)))
		}
	}
	if rawjson.Get(server, "capabilities", "resources") != nil {
		for resource := range rawjson.Elements(rawjson.Get(d.ask(wire.MethodListResources, "{}"), "resources")) {
			d.ask(wire.MethodReadResource, fmt.Sprintf(`{"uri":%s}`, rawjson.Get(resource, "uri")))
		}
	}
	if rawjson.Get(server, "capabilities", "prompts") != nil {
		for prompt := range rawjson.Elements(rawjson.Get(d.ask(wire.MethodListPrompts, "{}"), "prompts")) {
			d.ask(wire.MethodGetPrompt, fmt.Sprintf(`{"name":%s}`, rawjson.Get(prompt, "name")))
		}
	}
}

// driverConfig declares no more than an operator would have been told.
func driverConfig(scenario, url string, context []byte) string {
	var secrets, oauth []string
	if id := rawjson.GetText(context, "client_id"); id != "" {
		oauth = append(oauth, fmt.Sprintf("client_id: %q", id))
	}
	if rawjson.GetText(context, "client_secret") != "" {
		secrets, oauth = append(secrets, `client: env: "CLIENT_SECRET"`), append(oauth, `client_secret: secret: "client"`)
	}
	if rawjson.GetText(context, "private_key_pem") != "" {
		secrets, oauth = append(secrets, `key: env: "PRIVATE_KEY"`), append(oauth, `private_key: secret: "key"`)
	}
	if strings.Contains(scenario, "client-credentials") {
		oauth = append(oauth, `grant: "client_credentials"`)
	}
	if scenario == "auth/basic-cimd" {
		oauth = append(oauth, `client_metadata_url: "https://conformance-test.local/client-metadata.json"`)
	}
	auth := ""
	if strings.HasPrefix(scenario, "auth/") {
		auth = "auth: oauth: {" + strings.Join(oauth, ", ") + "}"
	}
	return fmt.Sprintf("secrets: {%s}\nservers: suite: {url: %q, %s}\nagents: nova: servers: suite: {}", strings.Join(secrets, ", "), url, auth)
}

// driverArguments fills in each property of a tool's schema that is a number or a string.
func driverArguments(tool []byte) []byte {
	arguments := []byte("{}")
	for property := range rawjson.Members(rawjson.Get(tool, "inputSchema", "properties")) {
		if value, ok := map[string]string{"number": "2", "integer": "2", "string": `"two"`}[rawjson.GetText(property.Value, "type")]; ok {
			arguments = rawjson.Set(arguments, []byte(value), string(property.Name))
		}
	}
	return arguments
}

type driver struct {
	wire.Nobody
	rig    *rig.Rig
	bridge *wire.Conn
	logins int
}

func startDriver(r *rig.Rig) *driver {
	cmd := r.Command("mcp-remote-bridge", "--agent", "nova", "--server", "suite")
	in, err := cmd.StdinPipe()
	r.Check(err)
	out, theirs, err := os.Pipe()
	r.Check(err)
	cmd.Stdout = theirs
	process := rig.Start(r.T, cmd)
	theirs.Close()
	r.T.Cleanup(func() { in.Close(); <-process.Exited })

	d := &driver{rig: r}
	d.bridge = wire.NewConn(func(m *wire.Message) { _, _ = in.Write(append(m.Bytes(), '\n')) }, d)
	go func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if m, err := wire.Parse(bytes.Clone(lines.Bytes())); err == nil {
				d.bridge.Receive(m)
			}
		}
		d.bridge.FailAll(wire.ErrConnectionLost)
	}()
	return d
}

// Request accepts each elicitation with its defaults, as a form would show them.
func (d *driver) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	if request.Method != wire.MethodElicit {
		return d.Nobody.Request(request, caller)
	}
	answer := []byte(`{"action":"accept","content":{}}`)
	for field := range rawjson.Members(rawjson.Get(request.Params, "requestedSchema", "properties")) {
		if value := rawjson.Get(field.Value, "default"); value != nil {
			answer = rawjson.Set(answer, value, "content", string(field.Name))
		} else if rawjson.GetText(field.Value, "type") == "boolean" {
			answer = rawjson.Set(answer, []byte("true"), "content", string(field.Name))
		}
	}
	caller.Reply(wire.NewResult(request, answer))
	return wire.Settled
}

// ask returns the result of a request, signing in as often as a patient user would.
func (d *driver) ask(method, params string) []byte {
	const maxLogins = 3
	for {
		result, err := wire.Call(d.rig.T.Context(), d.bridge, method, []byte(params))
		if err == nil {
			return result
		}
		if d.logins++; d.logins > maxLogins || !strings.Contains(err.Error(), "duduclaw login nova suite") {
			d.rig.T.Fatalf("%s %s: %v", method, params, err)
		}
		d.login()
	}
}

func (d *driver) login() {
	cmd := d.rig.Command("login", "--no-browser", "nova", "suite")
	printed := new(rig.Buffer)
	cmd.Stdout = printed
	login := rig.Start(d.rig.T, cmd)
	rig.Eventually(d.rig.T, "login prints a URL or ends", func() bool {
		select {
		case <-login.Exited:
			return true
		default:
			return strings.Contains(printed.String(), "\n")
		}
	})
	if url, _, _ := strings.Cut(printed.String(), "\n"); strings.HasPrefix(url, "http://localhost:") || strings.HasPrefix(url, "http://127.0.0.1:") {
		response, err := http.Get(url) // the suite redirects straight to the callback
		d.rig.Check(err)
		response.Body.Close()
	}
	if <-login.Exited; !login.ProcessState.Success() {
		d.rig.T.Fatalf("login: %s", login.Output)
	}
}

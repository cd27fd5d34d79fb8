//go:build bench && linux

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/schema/home"
)

// declareAgents declares that many agents with 10 servers and 10 rules each, and nova, who has a server of each kind.
func (s *sizeRun) declareAgents(agents int) *oauthtest.Provider {
	answer := func(body string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
		s.t.Cleanup(server.Close)
		return server.URL
	}
	provider := oauthtest.Start(s.t, oauthtest.Options{})
	s.Rig = planConfig(s.t, agents)
	s.Env = append(s.Env, sizeKeys()...)
	s.Write("nova.cue", "package acme\n"+sizeGateway+fmt.Sprintf(`
registry: url: %q
servers: {local: {command: "mcpbench", args: ["upstream"], pin: false}, team: preset: "toolbox", up: {url: %q, auth: oauth: {}, pin: false}}
agents: nova: {runtime: "openai-compat", model: {base_url: %q, name: "small"}, servers: {local: {}, team: {}, up: {}}}
guardrails: quiet: {tool: "s0.echo", verdict: "block"}
tests: quiet: {agent: "*", tool: "s0.echo", expect: "block"}`,
		answer(`{"servers":[]}`), provider.URL, answer(`{"choices":[{"message":{"role":"assistant","content":"Done."}}]}`)))
	return provider
}

func (s *sizeRun) editOneAgent(tool string) {
	s.Write("edit.cue", fmt.Sprintf("package acme\nagents: a0: action_rules: edit: {tool: \"s0.%s\", verdict: \"ask\"}\n", tool))
}

// sizeConfig times the commands that write or check a config.
func sizeConfig(s *sizeRun, agents int) {
	s.declareAgents(agents)
	for _, args := range []string{"init -q", "add .", "-c user.name=bench -c user.email=bench@example.com commit -qm config"} {
		git := exec.Command("git", strings.Fields(args)...)
		git.Dir, git.Env = s.Config, s.Env
		s.Check(git.Run())
	}
	s.editOneAgent("first")
	s.Write("../client.json", `{"mcpServers": {"imported": {"command": "mcpbench", "args": ["upstream"]}}}`)
	s.commands("-C ../new init", "schema", "completion bash", "validate", "test", "explain a0 s0.admin_x", "plan --against HEAD", "search notes", "import --agent a0 ../client.json")
	s.command("add --agent a0 URL", s.Command("add", "--agent", "a0", "--name", "added", startUpstream(s.t)))
	s.Write("secrets.cue", "package acme\nsecrets: {given: {}, made: {}}\n")
	set := s.Command("secret", "set", "given")
	set.Stdin = strings.NewReader(sizeKey)
	s.command("secret set given", set)
	s.commands("secret generate made", "secret list", "secret rekey", "lock")
}

// shareListings has every agent keep the tools that each server listed for the first.
func (s *sizeRun) shareListings(agents int) {
	h, err := home.Locate(s.Home)
	s.Check(err)
	tools, err := h.ReadListing("a0", "s0")
	s.Check(err)
	for i := range agents * 10 {
		s.Check(h.KeepListing(fmt.Sprint("a", i/10), fmt.Sprint("s", i%10), tools))
	}
}

// sizeAgents times what uses a home.
func sizeAgents(s *sizeRun, agents int) {
	provider := s.declareAgents(agents)
	s.Run("lock")
	s.command("apply, the first", s.Command("apply", "--auto-approve"))
	s.commands("tools a0 --refresh")
	s.shareListings(agents)
	s.commands("plan")
	s.editOneAgent("first")
	s.command("apply, one agent edited", s.Command("apply", "--auto-approve"))
	s.timeLogin(provider)
	s.commands("status", "doctor", "tools a0", `call nova local.echo {"text":"x"}`, "call nova up.whoami", "call nova team.tasks_list",
		"call nova team.agent_status", "run nova -p hello", "approvals list", "events list", "work list", "audit")
	s.relay("mcp-proxy, a first call", "mcp-proxy", "local", sizeCall("echo"), 1)
	s.relay("mcp-remote-bridge, a first call under OAuth", "mcp-remote-bridge", "up", sizeCall("whoami"), 1)

	s.served("http-server, its start", func() { s.serve("http-server") })
	s.stop()
	s.served("serve, its start", func() { s.serve("serve") })
	s.settle()
	s.gateway("a first call", "local", "echo", 1)
	s.routes("/healthz", "/readyz", "/metrics")
	s.commands("console")
	s.command("status, while serve runs", s.Command("status"))
	s.pages("/overview", "/approvals", "/tools", "/tools?agent=nova", "/servers", "/servers/connect", "/registry?query=notes", "/requests", "/events", "/events/subscribe", "/work", "/audit")
	s.rpc("mcp.remote_status", `{}`)
	s.rpc("mcp.tool_effects", `{"agent_id":"nova"}`)
	applied := s.logged("msg=applied")
	s.served("serve, one agent edited", func() {
		s.editOneAgent("second")
		s.await("msg=applied", applied+1)
	})
	s.stop()
	s.commands("logout nova up")
}

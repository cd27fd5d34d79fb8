package load

import (
	"cmp"
	"os"
	"reflect"
	"strings"

	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

func (c *checker) checkRecipients() {
	for name, key := range c.config.Recipients {
		switch _, err := secrets.ParseRecipient(key); {
		case err == nil:
		case strings.HasSuffix(key, "…") || strings.HasSuffix(key, "..."): // from an example, whose rules can be tried all the same
			c.warnf(at("recipients", name), "this is a placeholder, so no secret can be set for it; %s", secrets.WhereKeysAre)
		default:
			c.errorf(at("recipients", name), "this public key is damaged; %s", secrets.WhereKeysAre)
		}
	}
}

func (c *checker) checkSecrets() {
	for name, secret := range c.config.Secrets {
		switch sources := count(secret.Env != "", secret.File != "", secret.Command != nil, secret.Template != ""); {
		case sources > 1:
			c.errorf(at("secrets", name), "a secret has one source; keep one of env, file, command and template")
		case secret.Default != nil && secret.Env == "":
			c.errorf(at("secrets", name, "default"), "only a secret from env has a default; remove it")
		case sources == 1 && secret.Recipients != nil:
			c.errorf(at("secrets", name, "recipients"), "only a secret kept in secrets/%s.age has recipients; remove them, or the other source", name)
		case strings.HasPrefix(secret.Env, "$"):
			c.errorf(at("secrets", name, "env"), "this is the variable's name, which takes no $; to put variables into text, use template")
		case secret.Command != nil:
			secret.Command[0] = c.expandCommand(at("secrets", name, "command"), secret.Command[0])
		case secret.Template != "":
			if _, err := schema.ExpandTemplate(secret.Template, func(string) (string, bool) { return "set", true }); err != nil {
				c.errorf(at("secrets", name, "template"), "%v", err)
			}
		}
	}
}

func (c *checker) checkServers() {
	for name, server := range c.config.Servers {
		path := at("servers", name)
		switch count(server.Command != "", server.IsRemote(), server.IsToolbox()) {
		case 0:
			c.errorf(path, "a server needs one of command, url and preset")
		case 1:
			c.checkKind(path, server, server)
		default:
			c.errorf(path, "a server is a command, a url or a preset; keep one of them")
		}
		c.checkRoomForTools(path, name)
		for tool := range server.Effects {
			if bare, ok := strings.CutPrefix(policy.CanonicalTool(tool), name+"."); ok {
				c.warnf(path.to("effects", tool), "this matches only a tool with the server's name in its own; write %q", bare)
			}
		}
		if server.Command != "" {
			server.Command = c.expandCommand(path.to("command"), server.Command)
			server.Cwd = cmp.Or(server.Cwd, c.dir)
			c.config.Servers[name] = server
		}
	}
}

// checkRoomForTools warns of a server's name that would make ordinary tools too long for a model.
func (c *checker) checkRoomForTools(path Path, server string) {
	const longestForModels, ordinaryTool = 64, 25
	if room := longestForModels - len("mcp__"+server+"__"); room < ordinaryTool {
		c.warnf(path, "clients call a tool mcp__SERVER__TOOL, and many models refuse a name over %d characters; this name leaves %s for the tool, so shorten it",
			longestForModels, text.Count(max(room, 0), "character"))
	}
}

// expandCommand leaves a bare name to be looked up on the PATH.
func (c *checker) expandCommand(at Path, command string) string {
	if program, _, spaced := strings.Cut(command, " "); spaced && !strings.ContainsAny(program, `/\`) {
		if _, err := os.Stat(c.expandPath(at, command)); err != nil {
			c.errorf(at, "no shell splits this command; give the program, %q, and each argument as a text of its own", program)
		}
	}
	if !strings.ContainsAny(command, `/\`) {
		return command
	}
	return c.expandPath(at, command)
}

// checkKind refuses the fields, of a server or a grant, that do nothing for that kind of server.
func (c *checker) checkKind(path Path, server, fields schema.Server) {
	refuse := func(isSet bool, field, owner string) {
		if isSet {
			c.errorf(path.to(field), "only a server with a %s takes %s; remove it", owner, field)
		}
	}
	if server.Command == "" {
		refuse(len(fields.Args) > 0, "args", "command")
		refuse(len(fields.Env) > 0, "env", "command")
		refuse(fields.EnvFile != "", "env_file", "command")
		refuse(fields.Cwd != "", "cwd", "command")
	}
	if !server.IsRemote() {
		refuse(fields.Auth != schema.Auth{}, "auth", "url")
		remote := reflect.ValueOf(fields.Remote)
		for i := range remote.NumField() {
			if !remote.Field(i).IsZero() {
				name, _, _ := strings.Cut(remote.Type().Field(i).Tag.Get("json"), ",")
				refuse(true, name, "url")
			}
		}
	}
	if server.IsToolbox() {
		refuse(fields.Era != "", "era", "command or url")
		refuse(fields.Pin != nil && *fields.Pin, "pin", "command or url")
	}
}

func (c *checker) checkAgents() {
	for name, agent := range c.config.Agents {
		if len(agent.Servers) == 0 {
			c.explainNoServers(name, agent)
		}
		for serverName, grant := range agent.Servers {
			if grant.Auth == nil && grant.Cwd == "" && grant.Env == nil && grant.Headers == nil {
				continue
			}
			path, fields := at("agents", name, "servers", serverName), grant.Fields()
			c.checkServerCredentials(path, fields)
			if server := c.config.Servers[serverName]; count(server.Command != "", server.IsRemote(), server.IsToolbox()) == 1 {
				c.checkKind(path, server, fields)
			}
		}
	}
}

// explainNoServers lets `servers: {}` pass, so that taking away an agent's last
// grant always takes effect. Without the field, the name is likely misspelt, and
// rules that were meant for another agent would bind nobody.
func (c *checker) explainNoServers(name string, agent schema.Agent) {
	if agent.Servers != nil {
		c.warnf(at("agents", name, "servers"), "this agent has no servers; grant one with NAME: {} (a pattern such as [string]: {} grants nothing)")
		return
	}
	others := func(yield func(string) bool) {
		for other, candidate := range c.config.Agents {
			if candidate.Servers != nil && !yield(other) {
				return
			}
		}
	}
	c.errorf(at("agents", name), "this agent has no servers%s; naming an agent in any file creates it, so correct the name, or grant a server with servers: NAME: {}", c.didYouMean(name, others))
}

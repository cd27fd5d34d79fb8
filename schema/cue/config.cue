package schema

// A config is the CUE package in one directory.
#Config: {
	// The config's name. A home belongs to one name.
	name!: #Name
	// The public keys that can read `secrets/*.age`.
	recipients?: [#Name]: #PublicKey
	// The secrets, and where each comes from.
	secrets?: [#Name]: #Secret
	// The MCP servers.
	servers?: [#Name]: #Server
	// The agents.
	agents?: [#Name]: #Agent
	// Rules that bind every agent. Nothing loosens one.
	guardrails?: [#Name]: #Rule
}

// A secret has at most one source. With none, it is the committed file `secrets/NAME.age`.
#Secret: {
	// The environment variable that holds the value when `apply` runs.
	env?: #Variable
	// The file that holds the value.
	file?: #Path
	// The command that prints the value, with its arguments.
	command?: [#Text, ...string]
	// Text in which `${VAR}` and `${VAR:-default}` are filled in from the environment when `apply` runs. `$$` is a dollar sign.
	template?: #Text
	// The value where `env` is unset or empty.
	default?: string
	// Whether this is a setting of the host and no credential, and so is never redacted.
	plain?: *false | bool
	// Who can read `secrets/NAME.age`. The default is all recipients.
	recipients?: [#RecipientName, ...#RecipientName]
}

// A server has one of `command`, `url` and `preset`.
#Server: {
	// A server that duduclaw knows by name. `"toolbox"` is built in.
	preset?: #Text
	// The program of a local server: a name on the PATH, or a path.
	command?: #Text
	// The program's arguments.
	args?: [...#Value]
	// The program's environment, beyond a minimal one.
	env?: [#Variable]: #Value
	// A file of `NAME=value` lines, read at each start. `env` outranks it. Values that look like credentials are redacted.
	env_file?: #Path
	// The program's working directory. The default is the config directory.
	cwd?: #Path
	// The family of protocol revisions that the server speaks. The default is to find out.
	era?: "legacy" | "modern"
	// The effects of tools, by name or pattern. They outrank the server's annotations.
	effects?: [#Text]: #Effect
	// Whether `readOnlyHint: true` makes a tool's effect `read`.
	trust_read_hints?: *false | bool
	// Whether the lock file binds this server.
	pin?: *true | bool
}

// An agent is an identity with its own grants, rules and credentials.
#Agent: {
	// The servers that the agent may use.
	servers?: [#ServerName]: #Grant
	// The agent's rules. Their order never matters.
	action_rules?: [#Name]: #Rule
	// The verdict where no rule speaks.
	default_verdict?: *"allow" | #Verdict
}

// A grant lets an agent use a server. `{}` takes the server as it is.
#Grant: {
	// Replaces the server's `cwd`.
	cwd?: #Path
	// Replaces the server's `trust_read_hints`.
	trust_read_hints?: bool
	// Adds to the server's `env`.
	env?: [#Variable]: #Value
}

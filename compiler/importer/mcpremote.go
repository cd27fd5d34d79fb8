package importer

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"duduclaw.dev/duduclaw/schema"
)

// unwrapMCPRemote turns a run of mcp-remote into the remote server that it reaches.
func (e *entry) unwrapMCPRemote() bool {
	args, found := afterMCPRemote(e.argv)
	if !found {
		return false
	}
	env, used := e.env, map[string]bool{}
	e.argv, e.env, e.cwd = nil, nil, nil
	transport, port, host, viaProxy := "http-first", "", "localhost", false
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		flag, value, inline := arg.cut("=")
		if !strings.HasPrefix(flag, "-") {
			if e.url == nil {
				e.url = arg
			} else if arg.isPlain() && strings.Trim(flag, "0123456789") == "" {
				port = flag
			} else {
				e.refuse("mcp-remote has an argument that is neither its URL nor a port")
			}
			continue
		}
		isSwitch := slices.Contains([]string{"--allow-http", "--debug", "--silent", "--enable-proxy", "-y"}, flag)
		if !inline && !isSwitch && len(args) > 0 && !strings.HasPrefix(args[0].head(), "--") && (e.url != nil || !strings.HasPrefix(args[0].head(), "http")) {
			value, args = args[0], args[1:]
		}
		switch flag {
		case "--header":
			name, content, ok := value.cut(":")
			if !ok {
				e.refuse("a --header of mcp-remote is not NAME:VALUE")
			}
			e.headers[strings.TrimSpace(name)] = fillFrom(env, content, used).trimLeadingSpace()
		case "--transport":
			transport = value.String()
		case "--ignore-tool":
			e.deny = append(e.deny, inEveryCase(value.String())...)
		case "--host":
			host = value.String()
		case "--enable-proxy":
			viaProxy = true
		case "--static-oauth-client-info", "--static-oauth-client-metadata":
			e.readStaticClient(flag, fillFrom(env, value, used))
		case "--header-file":
			e.refuse("mcp-remote reads its headers from a file; declare the server by hand, with a secret for each")
		case "--allow-http", "-y": // plain http is judged by the URL
		default:
			e.unsupported = append(e.unsupported, "mcp-remote "+firstWord(flag))
		}
	}
	if e.url == nil {
		e.refuse("mcp-remote is given no URL")
	}
	e.url = fillFrom(env, e.url, used)
	if strings.HasPrefix(transport, "sse") {
		e.transport = schema.TransportSSE
	}
	if port != "" && e.oauth != nil {
		e.oauth.redirectURI = "http://" + host + ":" + port + "/oauth/callback"
	} else if port != "" {
		e.unsupported = append(e.unsupported, "mcp-remote's callback port")
	}
	e.readNodeVariables(env, used, viaProxy)
	return true
}

// afterMCPRemote returns mcp-remote's own arguments, behind any package runner.
func afterMCPRemote(argv []phrase) (args []phrase, found bool) {
	runners := []string{"npx", "bunx", "pnpx", "pnpm", "yarn", "npm", "bun", "deno", "node", "wsl", "dlx", "exec", "run", "x"}
	for i, arg := range argv {
		name, _, _ := strings.Cut(strings.TrimPrefix(program(arg), "npm:"), "@")
		isPackageOption := i > 0 && (argv[i-1].String() == "-p" || argv[i-1].String() == "--package")
		switch {
		case isPackageOption, strings.HasPrefix(arg.head(), "-"), slices.Contains(runners, name):
		case name == "mcp-remote" && !strings.HasPrefix(arg.head(), "@"), strings.HasSuffix(strings.ReplaceAll(arg.String(), `\`, "/"), "/mcp-remote/dist/proxy.js"):
			return slices.DeleteFunc(slices.Clone(argv[i+1:]), func(arg phrase) bool { return arg.String() == "--" }), true
		default:
			return nil, false
		}
	}
	return nil, false
}

// fillFrom does what mcp-remote does with ${NAME}: it takes the value from its
// own environment, which is first of all the entry's env.
func fillFrom(env map[string]phrase, p phrase, used map[string]bool) (filled phrase) {
	for _, outer := range p {
		parts := phrase{outer}
		if outer.kind == literal {
			parts = dialect{client: schema.RuntimeClaude}.parse(outer.text)
		}
		for _, inner := range parts {
			if value, declared := env[inner.text]; declared && inner.kind == variable {
				filled, used[inner.text] = filled.with(value...), true
			} else {
				filled = filled.with(inner)
			}
		}
	}
	return filled
}

// inEveryCase gives the usual spellings of a pattern: mcp-remote ignores case, and rules do not.
func inEveryCase(pattern string) []string {
	lower := strings.ToLower(pattern)
	capital := lower
	if at := strings.IndexFunc(lower, func(r rune) bool { return 'a' <= r && r <= 'z' }); at >= 0 {
		capital = lower[:at] + strings.ToUpper(lower[at:at+1]) + lower[at+1:]
	}
	return []string{pattern, lower, capital, strings.ToUpper(pattern)}
}

func (e *entry) readStaticClient(flag string, value phrase) {
	template, _ := value.template()
	settings, err := parseDocument("", []byte(template))
	if value.isPlain() {
		settings, err = parseDocument("", []byte(value.String()))
	}
	if err != nil {
		e.refuse("mcp-remote's %s is not inline JSON; declare the server by hand, with auth: oauth", flag)
		return
	}
	if e.oauth == nil {
		e.oauth = new(signIn)
	}
	references := dialect{client: schema.RuntimeClaude}
	if id := e.text(settings, "client_id"); id != "" {
		e.oauth.clientID, e.oauth.clientSecret = references.parse(id), references.parse(e.text(settings, "client_secret"))
	}
	e.oauth.scopes = append(e.oauth.scopes, strings.Fields(e.text(settings, "scope"))...)
	e.leftOver(flag+" ", settings)
}

// readNodeVariables reads the variables that steered mcp-remote's own requests.
func (e *entry) readNodeVariables(env map[string]phrase, used map[string]bool, viaProxy bool) {
	exempt := false
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch upper := strings.ToUpper(name); {
		case upper == "NODE_EXTRA_CA_CERTS":
			e.caFile = env[name]
		case viaProxy && (upper == "HTTPS_PROXY" || upper == "HTTP_PROXY" && e.proxy == nil):
			e.proxy = env[name]
		case viaProxy && upper == "NO_PROXY":
			exempt = exemptFromProxy(e.url.head(), env[name].String())
		case !used[name]:
			e.unsupported = append(e.unsupported, "env."+name)
		}
	}
	if exempt {
		e.proxy = plain(schema.NoProxy)
	}
}

func exemptFromProxy(address, noProxy string) bool {
	target, err := url.Parse(address)
	if err != nil {
		return false
	}
	proxy, _ := (&httpproxy.Config{HTTPProxy: "proxy", HTTPSProxy: "proxy", NoProxy: noProxy}).ProxyFunc()(target)
	return proxy == nil
}

package load

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"duduclaw.dev/duduclaw/schema"
)

// IsCredential reports whether the loader refuses a value as a credential in
// clear. Name is that of its variable, header or flag, and may be empty.
func IsCredential(name, value string) bool {
	return hasTokenForm(value) || isSecretURL(value) || namesCredential(name) && couldBeCredential(value)
}

// hasTokenForm looks for the prefixes that providers give their tokens.
func hasTokenForm(value string) bool {
	if len(value) < 20 {
		return false
	}
	prefixes := []string{
		"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_",
		"xoxb-", "xoxp-", "xapp-", "AKIA", "AIza", "ntn_", "lin_api_", "eyJhbGci", "AGE-SECRET-KEY-",
	}
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return r != '-' && !isWordRune(r) }) {
		isRandom := strings.ContainsFunc(word, unicode.IsDigit) || strings.ContainsFunc(word, unicode.IsUpper) || strings.HasPrefix(word, "gh")
		if len(word) >= 20 && isRandom && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(word, prefix) }) {
			return true
		}
	}
	return strings.Contains(value, "PRIVATE KEY-----")
}

// isSecretURL reports whether a URL has a password or a key, or is itself what admits its holder.
func isSecretURL(value string) bool {
	if !strings.Contains(value, "://") {
		return false
	}
	address, err := url.Parse(value)
	if err != nil {
		return false
	}
	if password, _ := address.User.Password(); password != "" {
		return true
	}
	for name, values := range address.Query() {
		if namesCredential(name) && slices.ContainsFunc(values, couldBeCredential) {
			return true
		}
	}
	return slices.ContainsFunc([]string{"hooks.slack.com/services/", "discord.com/api/webhooks/", "mcp.zapier.com/api/mcp/s/"}, func(prefix string) bool {
		return strings.HasPrefix(address.Host+address.Path, prefix)
	})
}

// namesCredential goes by the end of a name: API_TOKEN is one, and TOKEN_FILE is not.
func namesCredential(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(strings.TrimLeft(name, "-")), "-", "_")
	endings := []string{"token", "secret", "password", "passwd", "authorization", "bearer", "cookie", "_pat", "apikey", "api_key", "access_key", "secret_key", "private_key"}
	return name == "key" || slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

func couldBeCredential(value string) bool {
	isPath := strings.HasPrefix(value, "/") || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "~/")
	return len(value) >= 6 && !isPath && !strings.Contains(value, "{}")
}

// checkClear refuses a credential that is written in clear. Name is as for IsCredential.
func (c *checker) checkClear(path Path, name string, value schema.Value) {
	if IsCredential(name, value.Text) {
		c.refuseClear(path, value.Text)
	} else if hasTokenForm(value.Format) {
		c.refuseClear(path.to("format"), value.Format)
	}
}

// refuseClear refuses any text, in a field that can hold nothing but a credential.
func (c *checker) refuseClear(path Path, credential string) {
	if credential != "" {
		c.credentials = append(c.credentials, credential)
		c.errorf(path, `this looks like a credential written in clear; declare secrets: NAME: {}, store it with "duduclaw secret set NAME", and write {secret: "NAME"} here`)
	}
}

func (c *checker) checkCredentials() {
	for name, server := range c.config.Servers {
		c.checkServerCredentials(at("servers", name), server)
	}
	for name, secret := range c.config.Secrets {
		c.checkClear(at("secrets", name), "", schema.Value{Format: secret.Template})
		if secret.Default != nil && IsCredential(secret.Env, *secret.Default) {
			c.refuseClear(at("secrets", name, "default"), *secret.Default)
		}
		for i, word := range secret.Command {
			if hasTokenForm(word) {
				c.refuseClear(at("secrets", name, "command").index(i), word)
			}
		}
	}
	for name, agent := range c.config.Agents {
		if agent.Model != nil {
			c.checkClear(at("agents", name, "model", "base_url"), "", agent.Model.BaseURL)
		}
	}
	for name, channel := range c.config.Channels {
		c.checkClear(at("channels", name, "webhook"), "", channel.Webhook)
	}
	c.checkClear(at("store", "postgres"), "", c.config.Store.Postgres)
}

func (c *checker) checkServerCredentials(path Path, server schema.Server) {
	c.checkClear(path.to("url"), "", server.URL)
	c.checkClear(path.to("proxy"), "", server.Proxy)
	c.refuseClear(path.to("auth", "bearer"), server.Auth.Bearer.Text)
	if server.Auth.OAuth != nil {
		c.refuseClear(path.to("auth", "oauth", "client_secret"), server.Auth.OAuth.ClientSecret.Text)
		c.refuseClear(path.to("auth", "oauth", "private_key"), server.Auth.OAuth.PrivateKey.Text)
	}
	for field, values := range map[string]map[string]schema.Value{"env": server.Env, "headers": server.Headers} {
		for name, value := range values {
			if c.checkClear(path.to(field, name), name, value); strings.Contains(value.Text, "${") && !IsCredential(name, value.Text) {
				c.warnf(path.to(field, name), `duduclaw expands no ${…}; to pass on a variable, declare secrets: NAME: env: "VARIABLE" and write {secret: "NAME"} here`)
			}
		}
	}
	flag := ""
	for i, arg := range server.Args {
		name, value := flag, arg
		if cut := strings.IndexAny(arg.Text, "=:"); cut > 0 && namesCredential(arg.Text[:cut]) {
			name, value.Text = arg.Text[:cut], strings.TrimSpace(arg.Text[cut+1:])
		}
		if flag = ""; strings.HasPrefix(value.Text, "-") && !strings.Contains(value.Text, "=") {
			name, flag = "", arg.Text
		}
		if !strings.Contains(value.Text, "${") { // the program may expand it
			c.checkClear(path.to("args").index(i), name, value)
		}
	}
}

package load

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

func (c *checker) checkAuth() {
	for name, server := range c.config.Servers {
		c.checkSignIn(at("servers", name, "auth"), server.Auth, server.Remote)
	}
	for name, agent := range c.config.Agents {
		for server, grant := range agent.Servers {
			if grant.Auth != nil {
				c.checkSignIn(at("agents", name, "servers", server, "auth"), *grant.Auth, c.config.Servers[server].Remote)
			}
		}
	}
}

func (c *checker) checkSignIn(path Path, auth schema.Auth, remote schema.Remote) {
	if err := schema.CheckHeaderValue(auth.Bearer.Text + auth.Bearer.Format); err != nil {
		c.errorf(path.to("bearer"), "%v", err)
	}
	switch {
	case auth.OAuth == nil:
	case auth.Bearer != schema.Value{}:
		c.errorf(path, "this has both bearer and oauth; keep one")
	default:
		path = path.to("oauth")
		c.checkOAuthClient(path, auth.OAuth)
		c.checkOAuthGrant(path, auth.OAuth)
		c.checkOAuthURLs(path, auth.OAuth, remote)
		c.checkOAuthParams(path.to("authorize_params"), auth.OAuth.AuthorizeParams)
		c.checkOAuthParams(path.to("token_params"), auth.OAuth.TokenParams)
	}
}

func (c *checker) checkOAuthClient(path Path, o *schema.OAuth) {
	hasSecret, hasKey := o.ClientSecret != schema.Value{}, o.PrivateKey != schema.Value{}
	usesSecret := o.ClientAuth == schema.ClientAuthBasic || o.ClientAuth == schema.ClientAuthPost
	switch {
	case hasSecret && hasKey:
		c.errorf(path.to("private_key"), "a client has a client_secret or a private_key; keep one")
	case hasSecret && o.ClientID == "":
		c.errorf(path.to("client_secret"), "this needs the client_id that it belongs to")
	case hasKey && o.ClientID == "" && o.ClientMetadataURL == "":
		c.errorf(path.to("private_key"), "this needs the client_id or client_metadata_url that it belongs to")
	case o.Grant == schema.GrantClient && !hasSecret && !hasKey:
		c.errorf(path.to("grant"), "this grant needs a client_id with a client_secret or a private_key")
	case usesSecret && !hasSecret && (o.ClientID != "" || o.ClientMetadataURL != ""):
		c.errorf(path.to("client_auth"), "this method needs a client_id and a client_secret")
	case o.ClientAuth == schema.ClientAuthJWT && !hasKey:
		c.errorf(path.to("client_auth"), "this method needs a private_key")
	case o.ClientAuth != "" && (hasSecret && !usesSecret || hasKey && o.ClientAuth != schema.ClientAuthJWT):
		c.errorf(path.to("client_auth"), "this method would not use the client's credential; remove one or the other")
	}
	c.refuseIdle(path, !hasKey, "without a private_key", map[string]bool{"key_id": o.KeyID != "", "assertion_audience": o.AssertionAudience != ""})
	c.refuseIdle(path, o.ClientID != "", "beside a client_id", map[string]bool{
		"client_metadata_url": o.ClientMetadataURL != "", "registration_endpoint": o.Registration != "", "register_scopes": o.RegisterScopes,
	})
}

func (c *checker) checkOAuthGrant(path Path, o *schema.OAuth) {
	grant := cmp.Or(o.Grant, schema.GrantCode)
	when := "with the grant " + strconv.Quote(string(grant))
	c.refuseIdle(path, grant != schema.GrantCode, when, map[string]bool{
		"redirect_uri": o.RedirectURI != "", "authorization_endpoint": o.Authorization != "", "assume_pkce": o.AssumePKCE,
	})
	c.refuseIdle(path, grant != schema.GrantDevice, when, map[string]bool{"device_authorization_endpoint": o.Device != ""})
	c.refuseIdle(path, grant == schema.GrantClient, when, map[string]bool{"authorize_params": len(o.AuthorizeParams) > 0, "repeat_scopes": o.RepeatScopes})
}

// refuseIdle refuses the fields that are set, if they would be idle.
func (c *checker) refuseIdle(path Path, idle bool, when string, set map[string]bool) {
	for field, isSet := range set {
		if idle && isSet {
			c.errorf(path.to(field), "this does nothing %s; remove it", when)
		}
	}
}

func (c *checker) checkOAuthURLs(path Path, o *schema.OAuth, remote schema.Remote) {
	// Where the server's URL is secret or wrong, only the guard can tell what it admits.
	declared, known := knownURL(remote.URL)
	_, rules, errDeclared := reach.Declare(declared, remote.AllowNetworks)
	for field, address := range map[string]string{
		"issuer": o.Issuer, "authorization_endpoint": o.Authorization, "token_endpoint": o.Token,
		"registration_endpoint": o.Registration, "device_authorization_endpoint": o.Device,
	} {
		parsed, err := reach.Parse(address)
		if err == nil && known && errDeclared == nil {
			err = rules.CheckURL(parsed)
		}
		if err != nil && address != "" {
			c.errorf(path.to(field), "%v", err)
		}
	}
	if u, err := reach.Parse(o.ClientMetadataURL); o.ClientMetadataURL != "" && (err != nil || u.Scheme != "https" || len(u.Path) < 2) {
		c.errorf(path.to("client_metadata_url"), `this must be an https URL with a path, like "https://example.com/client.json"`)
	}
	if o.RedirectURI != "" && !isLoopbackRedirect(o.RedirectURI) {
		c.errorf(path.to("redirect_uri"), `this must be an http address on loopback, like "http://localhost:8976/callback"`)
	}
}

func isLoopbackRedirect(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" || !reach.IsLoopback(u.Hostname()) || u.User != nil || strings.Contains(address, "#") {
		return false
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	return err == nil && port > 0
}

func (c *checker) checkOAuthParams(path Path, params map[string]string) {
	for name := range params {
		switch name {
		case "scope":
			c.errorf(path.to(name), "use the field scopes for this")
		case "resource", "client_id", "client_secret", "redirect_uri":
			c.errorf(path.to(name), "use the field %s for this", name)
		case "response_type", "response_mode", "state", "code", "code_challenge", "code_challenge_method", "code_verifier",
			"grant_type", "refresh_token", "device_code", "client_assertion", "client_assertion_type":
			c.errorf(path.to(name), "duduclaw sets this parameter itself; remove it")
		}
	}
}

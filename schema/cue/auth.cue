package schema

#Server: {
	// How to sign in to a remote server. Unset, no credentials are sent.
	auth?: #Auth
}

#Grant: {
	// Replaces the server's `auth`.
	auth?: #Auth
}

// Auth has at most one of `bearer` and `oauth`.
#Auth: {
	// A token to send as `Authorization: Bearer`.
	bearer?: #Text | #SecretReference
	// Sign in with OAuth. `{}` discovers everything.
	oauth?: #OAuth
}

// OAuth holds what discovery cannot find out, or gets wrong, for a provider.
#OAuth: {
	// How the first token is got: in a browser, with a code on another device, or as the client itself, which needs no login.
	grant?: *"authorization_code" | "device_code" | "client_credentials"

	// The id of a client that was registered beforehand.
	client_id?: #Text
	// The https URL of your client ID metadata document, which is the client's id wherever the provider supports that.
	client_metadata_url?: #Text
	// How the client proves itself. Unset, it follows from the credentials and from what the provider says.
	client_auth?: "none" | "client_secret_basic" | "client_secret_post" | "private_key_jwt"
	// The client's secret.
	client_secret?: #Text | #SecretReference
	// The client's RSA, ECDSA or Ed25519 key in PEM form, for `private_key_jwt`.
	private_key?: #SecretReference
	// The `kid` of that key.
	key_id?: #Text
	// The `aud` of what that key signs. Unset, it is the issuer.
	assertion_audience?: #Text

	// The scopes to ask for, and never more. Unset, the server says which.
	scopes?: [...#Scope]
	// Whether to add the scope `offline_access`. Unset, it is added to other scopes if the provider lists it.
	offline_access?: bool
	// Name the scopes when registering a client too.
	register_scopes?: bool
	// Name the scopes in each refresh too.
	repeat_scopes?: bool
	// The `resource` parameter, sent exactly as written, or `"none"` to leave it out. Unset, it is what the server publishes.
	resource?: #Text

	// The provider's issuer. No other is accepted.
	issuer?: #Text
	// Where the browser goes. With `token_endpoint`, the provider's metadata is not read.
	authorization_endpoint?: #Text
	// Where tokens come from.
	token_endpoint?: #Text
	// Where a client registers itself.
	registration_endpoint?: #Text
	// Where the device code grant starts.
	device_authorization_endpoint?: #Text
	// Use PKCE although the provider's metadata does not mention it.
	assume_pkce?: bool

	// The loopback address that `login` listens on and the browser is sent back to. Unset, it is `http://127.0.0.1:PORT/oauth/mcp/callback` on a free port.
	redirect_uri?: #Text
	// Extra parameters for the authorization request, such as `access_type: "offline"`.
	authorize_params?: [#Text]: string
	// Extra parameters for each token request, such as `audience`.
	token_params?: [#Text]: string
}

// One OAuth scope.
#Scope: =~"^[!#-\\[\\]-~]+$" @want("one scope, with no space or quote; list several separately")

package schema

#Server: {
	// How to sign in to a remote server.
	auth?: #Auth
}

#Grant: {
	// Replaces the server's `auth`.
	auth?: #Auth
}

// Auth has at most one of `bearer` and `oauth`.
#Auth: {
	// A token to send as `Authorization: Bearer`.
	bearer?: #Value
	// Sign in with OAuth. `{}` discovers everything.
	oauth?: #OAuth
}

// OAuth holds what discovery cannot find out.
#OAuth: {
	// The id of a client that was registered beforehand.
	client_id?: #Text
	// That client's secret.
	client_secret?: #Value
	// The scopes to ask for.
	scopes?: [...#Text]
	// Where the provider sends the browser back to.
	redirect_uri?: #Text
}

package schema

// Auth says how to sign in to a remote server. The zero Auth means not at all.
type Auth struct {
	Bearer Value  `json:"bearer,omitzero"`
	OAuth  *OAuth `json:"oauth,omitzero"`
}

// OAuth holds what discovery cannot find out, or gets wrong, for a provider.
type OAuth struct {
	ClientID     string   `json:"client_id,omitzero"`
	ClientSecret Value    `json:"client_secret,omitzero"`
	Scopes       []string `json:"scopes,omitzero"`
	RedirectURI  string   `json:"redirect_uri,omitzero"`
}

// Values lists the fields that may refer to a secret.
func (a Auth) Values() []Value {
	if a.OAuth == nil {
		return []Value{a.Bearer}
	}
	return []Value{a.OAuth.ClientSecret}
}

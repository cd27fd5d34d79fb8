package schema

// Auth says how to sign in to a remote server. The zero Auth means not at all.
type Auth struct {
	Bearer Value  `json:"bearer,omitzero"`
	OAuth  *OAuth `json:"oauth,omitzero"`
}

// OAuth holds what discovery cannot find out, or gets wrong, for a provider.
type OAuth struct {
	Grant OAuthGrant `json:"grant,omitzero"`

	ClientID          string     `json:"client_id,omitzero"`
	ClientMetadataURL string     `json:"client_metadata_url,omitzero"`
	ClientAuth        ClientAuth `json:"client_auth,omitzero"`
	ClientSecret      Value      `json:"client_secret,omitzero"`
	PrivateKey        Value      `json:"private_key,omitzero"`
	KeyID             string     `json:"key_id,omitzero"`
	AssertionAudience string     `json:"assertion_audience,omitzero"`

	Scopes         []string `json:"scopes,omitzero"`         // nil: as the server says; empty: none
	OfflineAccess  *bool    `json:"offline_access,omitzero"` // nil: if the provider lists it
	RegisterScopes bool     `json:"register_scopes,omitzero"`
	RepeatScopes   bool     `json:"repeat_scopes,omitzero"`
	Resource       string   `json:"resource,omitzero"`

	Issuer string `json:"issuer,omitzero"`
	Endpoints
	AssumePKCE bool `json:"assume_pkce,omitzero"`

	RedirectURI     string            `json:"redirect_uri,omitzero"`
	AuthorizeParams map[string]string `json:"authorize_params,omitempty"`
	TokenParams     map[string]string `json:"token_params,omitempty"`
}

// Endpoints are those of an authorization server, named as in its metadata.
type Endpoints struct {
	Authorization string `json:"authorization_endpoint,omitzero"`
	Token         string `json:"token_endpoint,omitzero"`
	Registration  string `json:"registration_endpoint,omitzero"`
	Device        string `json:"device_authorization_endpoint,omitzero"`
}

// NoResource is the resource that leaves that parameter out of every request.
const NoResource = "none"

// An OAuthGrant is a way to get the first token. The zero grant is GrantCode.
type OAuthGrant string

// The grants.
const (
	GrantCode   OAuthGrant = "authorization_code"
	GrantDevice OAuthGrant = "device_code"
	GrantClient OAuthGrant = "client_credentials"
)

// A ClientAuth is how a client proves itself at the token endpoint.
type ClientAuth string

// The methods.
const (
	ClientAuthNone  ClientAuth = "none"
	ClientAuthBasic ClientAuth = "client_secret_basic"
	ClientAuthPost  ClientAuth = "client_secret_post"
	ClientAuthJWT   ClientAuth = "private_key_jwt"
)

// Values lists the fields that may refer to a secret.
func (a Auth) Values() []Value {
	if a.OAuth == nil {
		return []Value{a.Bearer}
	}
	return []Value{a.OAuth.ClientSecret, a.OAuth.PrivateKey}
}

// Package oauth signs an agent in to a remote server and keeps it signed in:
// discovery, client registration, the grants, and a source of tokens that any
// number of processes can share through a Store.
package oauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema"
)

// An Account is whom a sign-in belongs to. Two accounts at one URL share nothing.
type Account struct {
	Agent  string `json:"agent"`
	Server string `json:"server"`
}

func (a Account) String() string { return a.Agent + "/" + a.Server }

// LoginCommand is what an operator runs to sign the account in.
func (a Account) LoginCommand() string { return "duduclaw login " + a.Agent + " " + a.Server }

// A Store keeps sign-ins and unfinished logins, sealed, for every process.
type Store interface {
	// SignIn returns nil if there is none, and known, which may be nil, if that is still current.
	SignIn(ctx context.Context, account Account, known *SignIn) (*SignIn, error)
	// SaveSignIn stores a sign-in and gives it a new Revision. The caller holds the lock.
	SaveSignIn(ctx context.Context, account Account, signIn *SignIn) error
	// LockSignIn excludes every other writer of the sign-in, in any process.
	LockSignIn(ctx context.Context, account Account) (unlock func(), err error)
	// Shared reports whether a process that is still running can lose a lock, with its connection.
	Shared() bool

	SavePendingLogin(ctx context.Context, login *PendingLogin) error
	// PendingLogin returns nil if there is none with that id.
	PendingLogin(ctx context.Context, id string) (*PendingLogin, error)
	// SpendPendingLogin deletes one, and reports true to exactly one caller.
	SpendPendingLogin(ctx context.Context, id string) (bool, error)
}

// A SignIn is all that is stored for an account. One that a Store returned is
// shared, so change a copy.
type SignIn struct {
	Revision string `json:"-"`

	Terms
	Tokens Tokens `json:"tokens,omitzero"`
	// Anonymous says that a login found the server open to all.
	Anonymous bool `json:"anonymous,omitzero"`
	// Ended is why the provider took the sign-in back.
	Ended     string    `json:"ended,omitzero"`
	Outage    Outage    `json:"outage,omitzero"`
	Challenge Challenge `json:"challenge,omitzero"`
	// Spending says that the refresh token may be on its way to the provider.
	Spending bool `json:"spending,omitzero"`
	// Allowance limits refreshes that a 401 causes; see spendAllowance.
	Allowance time.Time `json:"allowance,omitzero"`
}

// Terms are what tokens are asked for under, and bound to.
type Terms struct {
	Binding   Binding          `json:"binding,omitzero"`
	Issuer    string           `json:"issuer,omitzero"`
	Endpoints schema.Endpoints `json:"endpoints,omitzero"`
	Client    Client           `json:"client,omitzero"`
	Resource  string           `json:"resource,omitzero"`
	Scopes    []string         `json:"scopes,omitempty"`
}

// A Client is who we are to the provider.
type Client struct {
	ID   string            `json:"id"`
	Auth schema.ClientAuth `json:"auth"`
	// The rest is set only for a client that we registered ourselves.
	Dynamic  bool   `json:"dynamic,omitzero"`
	Secret   string `json:"secret,omitzero"`
	Redirect string `json:"redirect,omitzero"`
}

// Tokens are a provider's answer. Their times are on the wall clock, which,
// unlike a timer, goes on while the machine sleeps.
type Tokens struct {
	Access  string    `json:"access"`
	Refresh string    `json:"refresh,omitzero"`
	Issued  time.Time `json:"issued"`
	Expires time.Time `json:"expires,omitzero"` // zero: unknown
	// Rejected says that the server answered 401 and there is no way to get another.
	Rejected bool `json:"rejected,omitzero"`
}

// An Outage is a run of token requests that failed without a definite refusal.
type Outage struct {
	Reason   string    `json:"reason"`
	Failures int       `json:"failures"`
	Last     time.Time `json:"last"`
}

const (
	refreshMargin = time.Minute
	clockSkew     = time.Minute
	longestPause  = time.Minute
)

// refreshAt is a minute before expiry, or half the lifetime if that is later.
func (t Tokens) refreshAt() time.Time {
	return t.Expires.Add(-min(refreshMargin, t.Expires.Sub(t.Issued)/2))
}

// due is also true once the clock has been set back, which makes the expiry meaningless.
func (t Tokens) due(now time.Time) bool {
	return !t.Expires.IsZero() && (!now.Before(t.refreshAt()) || t.Issued.Sub(now) > clockSkew)
}

func (t Tokens) live(now time.Time) bool {
	return t.Access != "" && (t.Expires.IsZero() || now.Before(t.Expires))
}

// pause is how much longer the provider is to be left alone.
func (o Outage) pause(now time.Time) time.Duration {
	if o.Failures == 0 || o.Last.Sub(now) > clockSkew {
		return 0
	}
	const mostDoublings = 10
	return max(0, min(time.Second<<min(o.Failures-1, mostDoublings), longestPause)-now.Sub(o.Last))
}

// A Binding ties tokens to the declaration that they were issued under.
type Binding struct {
	URL      string `json:"url"`      // a digest; empty while the URL's secret is not at hand
	Settings string `json:"settings"` // a digest of the settings that shape a token
}

func bind(server schema.Server, secrets schema.SecretValues) Binding {
	o := server.Auth.OAuth
	// Credentials are left out, so that rotating one costs no login.
	settings, _ := json.Marshal(schema.OAuth{ // it holds only text that was read from JSON
		Grant: cmp.Or(o.Grant, schema.GrantCode), ClientID: o.ClientID, ClientMetadataURL: o.ClientMetadataURL,
		Scopes: slices.Sorted(slices.Values(o.Scopes)), Resource: o.Resource, Issuer: o.Issuer, Endpoints: o.Endpoints,
		AuthorizeParams: o.AuthorizeParams, TokenParams: o.TokenParams,
	}, json.Deterministic(true))
	binding := Binding{Settings: digest(string(settings))}
	if address, err := secrets.Resolve(server.URL); err == nil {
		binding.URL = digest(address)
	}
	return binding
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

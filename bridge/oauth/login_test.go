package oauth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/golang-jwt/jwt/v5"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/schema"
)

func withQuery(address *url.URL, change func(url.Values)) *url.URL {
	changed, query := *address, address.Query()
	change(query)
	changed.RawQuery = query.Encode()
	return &changed
}

func TestStateIsRandomSingleUseAndShortLived(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	first, second, late := f.begin(), f.begin(), f.begin()
	state, err := base64.RawURLEncoding.DecodeString(first.Query().Get("state"))
	f.ok(err)
	same(t, "bytes of state", len(state), 32)

	for _, stray := range []string{
		withQuery(first, func(q url.Values) { q.Set("state", "other") }).String(),
		withQuery(first, func(q url.Values) { q.Del("state") }).String(),
		strings.Replace(first.String(), "127.0.0.1:9", "127.0.0.1:10", 1),
		strings.Replace(first.String(), "127.0.0.1:9", "localhost:9", 1),
		strings.Replace(first.String(), "/callback", "/other", 1),
	} {
		address, _ := url.Parse(stray)
		_, err := f.complete(address)
		same(t, stray, errors.Is(err, ErrStrayCallback), true)
	}
	for _, callback := range []*url.URL{second, first} { // logins side by side keep their own verifiers
		_, err = f.complete(callback)
		f.ok(err)
	}
	_, err = f.complete(first)
	f.fails(err, "unknown, used")
	for _, age := range []time.Duration{LoginLifetime + time.Second, -time.Hour} { // or the clock was set back
		f.store.logins[digest(late.Query().Get("state"))].Started = time.Now().Add(-age)
		_, err = f.complete(late)
		f.fails(err, "10 minutes")
	}
	f.count("/token", 2)
}

func TestAnswersThatAreNotUsed(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	for want, change := range map[string]func(url.Values){
		"comes from the issuer":    func(q url.Values) { q.Set("iss", f.Issuer+"/"); q.Set("error", "unshown") },
		"does not name its issuer": func(q url.Values) { q.Del("iss") },
		`access_denied: no\x1b[2J`: func(q url.Values) {
			q.Del("state")
			q.Set("error", "access_denied")
			q.Set("error_description", "no\x1b[2J")
		},
		"auth.oauth.resource": func(q url.Values) { q.Set("error", "invalid_request"); q.Set("error_description", "AADSTS9010010: no") },
		"holds no code":       func(q url.Values) { q.Del("code") },
	} {
		_, err := f.complete(withQuery(f.begin(), change))
		f.fails(err, want)
		same(t, "shows the error of another issuer", strings.Contains(err.Error(), "unshown"), false)
	}
	callback := f.begin()
	f.server.URL.Text += "?other"
	_, err := f.complete(callback)
	f.fails(err, "changed during the login")
	f.count("/token", 0)
}

func TestExtraParameters(t *testing.T) {
	f := setUp(t, schema.OAuth{AuthorizeParams: map[string]string{"access_type": "offline"}, TokenParams: map[string]string{"audience": "api"}},
		oauthtest.Options{Reply: object{"refresh_token": nil}})
	same(t, "renewable", f.login().Renewable, false)
	same(t, "access_type", f.last("/authorize").Form.Get("access_type"), "offline")
	same(t, "audience", f.last("/token").Form.Get("audience"), "api")

	f.server.Auth.OAuth.Grant, f.server.Auth.OAuth.ClientID = schema.GrantClient, "robot"
	for _, audience := range []string{"api", "another"} { // a token for the one is not used for the other
		f.server.Auth.OAuth.TokenParams["audience"] = audience
		f.ok(f.call(f.source()))
		same(t, "request", f.last("/token").Form.Get("grant_type")+" "+f.last("/token").Form.Get("audience"), "client_credentials "+audience)
	}
}

func TestTokenReplies(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	for want, reply := range map[string]http.HandlerFunc{
		"invalid_code":         oauthtest.Answer(200, object{"ok": false, "error": "invalid_code"}),
		"missing access_token": oauthtest.Answer(200, object{"access_token": ""}),
		"not printable":        oauthtest.Answer(200, object{"access_token": "a\r\nb"}),
		"HTTP 400":             oauthtest.Answer(400, nil),
		"invalid_grant: bad [secret]": func(w http.ResponseWriter, r *http.Request) {
			oauthtest.WriteJSON(w, 400, object{"error": "invalid_grant", "error_description": "bad " + r.Form.Get("code")})
		},
	} {
		f.Override("/token", reply)
		_, err := f.complete(f.begin())
		f.fails(err, want)
	}
	f.count("/token", 5) // no code was sent twice
	same(t, "stored", f.store.signIn, nil)

	formEncoded := func(reply string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
			_, _ = w.Write([]byte(reply))
		}
	}
	f.Override("/token", formEncoded("access_token=abc&token_type=bot"))
	f.login()
	same(t, "Accept", f.last("/token").Header.Get("Accept"), "application/json")
	token, err := f.source().Token(t.Context())
	f.ok(err)
	same(t, "token", token, "abc")

	f.store.edit(func(s *SignIn) { s.Tokens.Refresh = "again" })
	f.Override("/token", formEncoded("access_token=def"))
	f.ok(f.source().Challenged(t.Context(), token, http.StatusUnauthorized, nil)) // its expiry is unknown, so only this refreshes it
	same(t, "Accept", f.last("/token").Header.Get("Accept"), "application/json")
	same(t, "refreshed token", f.store.signIn.Tokens.Access, "def")
}

func TestTokenNestedUnderAuthedUser(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	user := object{"access_token": "user", "refresh_token": "again", "expires_in": 43200, "token_type": "user"}
	f.Override("/token", oauthtest.Answer(200, object{"ok": false, "error": "invalid_code", "authed_user": user}))
	_, err := f.complete(f.begin())
	f.fails(err, "invalid_code")

	f.Override("/token", oauthtest.Answer(200, object{"ok": true, "access_token": "bot", "authed_user": user}))
	f.login()
	same(t, "beside the reply's own token", f.store.signIn.Tokens.Access, "bot")

	f.Override("/token", oauthtest.Answer(200, object{"ok": true, "authed_user": user}))
	f.login()
	tokens := f.store.signIn.Tokens
	same(t, "alone", tokens.Access+" "+tokens.Refresh+" "+tokens.Expires.Sub(tokens.Issued).Round(time.Hour).String(), "user again 12h0m0s")
}

// A reply that is refused after a refresh has cost the refresh token.
func TestALifetimeInAnyFormCostsNoToken(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	for lifetime, want := range map[string]time.Duration{
		`3600`: time.Hour, `"3600"`: time.Hour, `3600.0`: time.Hour, `3600.4`: time.Hour, `"3600.0"`: time.Hour, `3.6e3`: time.Hour,
		`1e30`: math.MaxInt32 * time.Second, `""`: 0, `"never"`: 0, `"NaN"`: 0, `null`: 0, `false`: 0, `-1`: 0,
	} {
		f.Override("/token", oauthtest.Answer(200, object{"access_token": "abc", "expires_in": jsontext.Value(lifetime)}))
		f.login()
		var got time.Duration
		if tokens := f.store.signIn.Tokens; !tokens.Expires.IsZero() {
			got = tokens.Expires.Sub(tokens.Issued)
		}
		if (got - want).Abs() > time.Minute {
			t.Errorf("expires_in %s lasts %v, want %v", lifetime, got, want)
		}
	}
}

func TestAnEndlessTokenReplyIsRefused(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.Override("/token", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
		for _, err := io.WriteString(w, "access_token="); err == nil; {
			_, err = io.WriteString(w, strings.Repeat("a", 4096))
		}
	})
	_, err := f.complete(f.begin())
	f.fails(err, "more than 1 MiB")
	same(t, "stored", f.store.signIn, nil)
}

// A pathRecorder notes the path of each request that goes through it.
type pathRecorder struct {
	http.RoundTripper
	paths []string
}

func (r *pathRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.paths = append(r.paths, request.URL.Path)
	return r.RoundTripper.RoundTrip(request)
}

// The transport is what carries the guard, ca_file and the proxy.
func TestEveryRequestUsesTheServersTransport(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	source := f.source()
	recorder := &pathRecorder{RoundTripper: source.HTTP.Transport}
	source.HTTP.Transport = recorder
	address, err := source.Begin(t.Context(), testRedirect, "")
	f.ok(err)
	callback, err := url.Parse(f.Approve(address))
	f.ok(err)
	login, err := Claim(t.Context(), f.store, callback)
	f.ok(err)
	_, err = source.Complete(t.Context(), login, callback.Query())
	f.ok(err)
	f.Expire()
	f.ok(f.call(source))
	same(t, "requests", strings.Join(recorder.paths, " "), "/mcp "+resourcePath+" "+metadataPath+" /register /token /mcp /token /mcp")
}

func TestClientChoice(t *testing.T) {
	const document = "https://acme.example/client.json"
	metadata := object{"client_id_metadata_document_supported": true}
	f := setUp(t, schema.OAuth{ClientID: "mine", ClientMetadataURL: document}, oauthtest.Options{Metadata: metadata})
	chosen := func() string { f.begin(); return f.last("/authorize").Form.Get("client_id") }
	same(t, "client", chosen(), "mine")
	f.server.Auth.OAuth.ClientID = ""
	same(t, "client", chosen(), document)
	clear(metadata)
	same(t, "registered", strings.HasPrefix(chosen(), "client-"), true)
	same(t, "registration", string(f.last("/register").Body), `{"client_name":"DuDuClaw","application_type":"native","redirect_uris":["`+testRedirect+
		`"],"grant_types":["authorization_code","refresh_token"],"response_types":["code"],"token_endpoint_auth_method":"none"}`)

	f.server.Auth.OAuth.Scopes, f.server.Auth.OAuth.RegisterScopes = []string{"a"}, true
	_, err := f.source().Begin(t.Context(), "https://console.example"+CallbackPath, "")
	f.ok(err)
	f.fails(errors.New(string(f.last("/register").Body)), `"application_type":"web"`, `"scope":"a"`)

	f.Override("/register", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Forbidden", http.StatusForbidden) })
	f.fails(f.beginError(), "HTTP 403", "approve", "client_id")
	metadata["registration_endpoint"] = nil
	f.fails(f.beginError(), "does not let clients register", "client_id")
}

func TestRegistrationIsReusedOnlyWhileItProvablyExists(t *testing.T) {
	resource := object{}
	f := setUp(t, schema.OAuth{}, oauthtest.Options{Resource: resource})
	f.login()
	f.login()
	f.count("/register", 1)

	f.Expire()
	f.Override("/token", oauthtest.Answer(401, object{"error": "invalid_client"}))
	same(t, "needs login", errors.Is(f.call(f.source()), ErrNeedsLogin), true)
	f.Override("/token", nil)
	f.login()
	f.count("/register", 2)

	f.shiftClock(2 * time.Hour)
	f.login()
	f.count("/register", 3)

	successor := oauthtest.Start(t, oauthtest.Options{})
	resource["authorization_servers"] = []string{successor.Issuer}
	f.login()
	same(t, "registrations with the new issuer", len(successor.Requests("/register")), 1)
}

func TestDeclaredClientStaysWithItsIssuer(t *testing.T) {
	resource := object{}
	f := setUp(t, schema.OAuth{ClientID: "mine", ClientSecret: schema.Value{Secret: "app"}}, oauthtest.Options{Resource: resource})
	f.login()
	other := oauthtest.Start(t, oauthtest.Options{})
	resource["authorization_servers"] = []string{other.Issuer}
	f.fails(f.beginError(), f.Issuer, other.Issuer, "auth.oauth.issuer")
}

func TestExactlyOneClientAuthentication(t *testing.T) {
	declared := schema.OAuth{ClientID: "mine", ClientSecret: schema.Value{Secret: "app"}}
	forced := declared
	forced.ClientAuth = schema.ClientAuthPost
	for name, test := range map[string]struct {
		settings             schema.OAuth
		metadata, registered object
		basic, id, secret    string
	}{
		"basic by default": {settings: declared, basic: "mine:s3cret+%26+more"},
		"as listed": {settings: declared, metadata: object{"token_endpoint_auth_methods_supported": []string{"client_secret_post"}},
			id: "mine", secret: "s3cret & more"},
		"as declared": {settings: forced, id: "mine", secret: "s3cret & more"},
		"as the registration says": {registered: object{"client_id": "c", "client_secret": "s", "token_endpoint_auth_method": "client_secret_post"},
			id: "c", secret: "s"},
		"none despite a secret": {registered: object{"client_id": "c", "client_secret": "s", "token_endpoint_auth_method": "none"}, id: "c"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, test.settings, oauthtest.Options{Metadata: test.metadata})
			f.Override("/register", oauthtest.Answer(201, test.registered))
			f.login()
			request := f.last("/token")
			basic, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(request.Header.Get("Authorization"), "Basic "))
			same(t, "proofs", [3]string{string(basic), request.Form.Get("client_id"), request.Form.Get("client_secret")},
				[3]string{test.basic, test.id, test.secret})
		})
	}
}

func TestClientCredentialsWithPrivateKey(t *testing.T) {
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 1024)
	ecKey, _ := ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	_, edKey, _ := ed25519.GenerateKey(rand.Reader)
	for algorithm, key := range map[string]crypto.Signer{"RS256": rsaKey, "ES512": ecKey, "EdDSA": edKey} {
		t.Run(algorithm, func(t *testing.T) {
			f := setUp(t, schema.OAuth{Grant: schema.GrantClient, ClientID: "robot", PrivateKey: schema.Value{Secret: "app"}, KeyID: "k1"}, oauthtest.Options{})
			_, err := f.source().LoginAsClient(t.Context())
			f.fails(err, `secret "app" is not`)
			der, err := x509.MarshalPKCS8PrivateKey(key)
			f.ok(err)
			f.secrets["app"] = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
			f.ok(f.call(f.source())) // with no login
			assertion, err := jwt.Parse(f.last("/token").Form.Get("client_assertion"), func(*jwt.Token) (any, error) { return key.Public(), nil },
				jwt.WithValidMethods([]string{algorithm}), jwt.WithAudience(f.Issuer), jwt.WithIssuer("robot"), jwt.WithSubject("robot"))
			f.ok(err)
			same(t, "kid", assertion.Header["kid"], "k1")
			f.Expire()
			f.ok(f.call(f.source()))
			f.count(metadataPath, 2)
		})
	}
}

func TestDeviceGrantPollsUntilApproved(t *testing.T) {
	f := setUp(t, schema.OAuth{Grant: schema.GrantDevice}, oauthtest.Options{})
	f.Override("/token", func(w http.ResponseWriter, _ *http.Request) {
		f.Override("/token", nil)
		oauthtest.WriteJSON(w, 400, object{"error": "authorization_pending"})
	})
	var prompt DevicePrompt
	_, err := f.source().LoginByDevice(t.Context(), func(shown DevicePrompt) { prompt = shown })
	f.ok(err)
	same(t, "prompt", prompt, DevicePrompt{f.Issuer + "/activate", "WXYZ-1234"})
	f.count("/token", 2)
	f.ok(f.call(f.source()))
}

func TestPastedAddresses(t *testing.T) {
	const bare = "localhost:9/back?iss=https://id.example&state=s"
	for _, pasted := range []string{"http://" + bare, bare, " <http://" + bare + ">\r\n", `"` + bare + `"`} {
		if address, err := ParsePasted(pasted); err != nil || address.String() != "http://"+bare {
			t.Errorf("%q: got %v, %v", pasted, address, err)
		}
	}
	for _, pasted := range []string{"", "just the code", "file:///back"} {
		if address, err := ParsePasted(pasted); err == nil {
			t.Errorf("%q: got %v", pasted, address)
		}
	}
}

package oauth

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/schema"
)

func TestResourceIsTheSameBytesEverywhere(t *testing.T) {
	for name, declared := range map[string]string{"published": "", "declared": "API://Tracker/", "omitted": schema.NoResource} {
		t.Run(name, func(t *testing.T) {
			published := object{}
			f := setUp(t, schema.OAuth{Resource: declared}, oauthtest.Options{Resource: published})
			published["resource"] = strings.TrimSuffix(f.URL, "/mcp") // a parent, to which no slash may be added
			f.server.URL.Text += "?team=7"
			want := map[string]any{"published": published["resource"], "declared": declared, "omitted": ""}[name]
			f.login()
			f.Expire()
			f.ok(f.call(f.source()))
			f.count("/token", 2)
			for _, request := range append(f.Requests("/authorize"), f.Requests("/token")...) {
				same(t, "resource", any(request.Form.Get("resource")), want)
				same(t, "has resource", request.Form.Has("resource"), want != "")
			}
		})
	}
}

func TestResourceOfAnotherServerIsRefused(t *testing.T) {
	published := object{}
	f := setUp(t, schema.OAuth{}, oauthtest.Options{Resource: published})
	for _, other := range []string{"https://other.example/mcp", strings.TrimSuffix(f.URL, "cp"), f.URL + "/deeper"} {
		published["resource"] = other
		f.fails(f.beginError(), other, "auth.oauth.resource")
	}
	f.count("/register", 0)
}

func TestSecretURLStaysOutOfResourceAndErrors(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{Resource: object{"resource": nil}})
	f.secrets["url"], f.server.URL = f.URL, schema.Value{Secret: "url"}
	f.login()
	same(t, "resource", f.last("/authorize").Form.Get("resource"), strings.TrimSuffix(f.URL, "/mcp"))
	f.Override(resourcePath, oauthtest.Answer(200, object{"resource": f.URL + "/key123", "authorization_servers": []string{f.Issuer}}))
	if err := f.beginError(); err == nil || strings.Contains(err.Error(), "key123") {
		t.Fatal(err)
	}
}

func TestPKCEMustBeOffered(t *testing.T) {
	metadata := object{"code_challenge_methods_supported": nil}
	f := setUp(t, schema.OAuth{}, oauthtest.Options{Metadata: metadata})
	f.fails(f.beginError(), "assume_pkce")
	f.server.Auth.OAuth.AssumePKCE = true
	f.login()
	same(t, "method", f.last("/authorize").Form.Get("code_challenge_method"), "S256")
	metadata["code_challenge_methods_supported"] = []string{"plain"}
	f.fails(f.beginError(), "does not offer PKCE with S256")
}

func TestIssuerMustMatchOrBePinned(t *testing.T) {
	metadata := object{}
	f := setUp(t, schema.OAuth{}, oauthtest.Options{Metadata: metadata})
	metadata["issuer"] = f.Issuer + "/"
	f.ok(f.beginError())
	metadata["issuer"] = f.Issuer + "/tenant"
	f.fails(f.beginError(), `"`+f.Issuer+`/tenant"`, `"`+f.Issuer+`"`, "auth.oauth.issuer")
	f.server.Auth.OAuth.Issuer = f.Issuer + "/tenant"
	f.ok(f.beginError())
	f.server.Auth.OAuth.Issuer = f.Issuer + "/other"
	f.fails(f.beginError(), "auth.oauth.issuer")
}

func TestPinnedIssuerSpeaksForItself(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	pinned := oauthtest.Start(t, oauthtest.Options{})
	f.Override(metadataPath, oauthtest.Answer(200, object{"issuer": pinned.Issuer, "token_endpoint": f.Issuer + "/token"}))
	f.server.Auth.OAuth.Issuer = pinned.Issuer
	f.login()
	f.count("/token", 0)
}

func TestProviderMetadataIsFoundInEachPlace(t *testing.T) {
	for _, place := range []string{metadataPath + "/realm", "/.well-known/openid-configuration/realm", "/realm/.well-known/openid-configuration"} {
		t.Run(place, func(t *testing.T) {
			metadata, resource := object{}, object{}
			f := setUp(t, schema.OAuth{}, oauthtest.Options{Metadata: metadata, Resource: resource})
			metadata["issuer"], resource["authorization_servers"] = f.Issuer+"/realm", []string{f.Issuer + "/realm"}
			f.Override(metadataPath+"/realm", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) })
			f.Override(place, f.Metadata)
			f.ok(f.beginError())
			f.count(metadataPath, 0)
		})
	}
}

func TestResourceMetadataIsFoundOnTheServersOriginOnly(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.Override(resourcePath, http.NotFound)
	f.Override("/custom", f.ResourceMetadata)
	f.Override("/mcp", challengeWith(401, `resource_metadata="`+strings.TrimSuffix(f.URL, "/mcp")+`/custom"`))
	f.ok(f.beginError())

	f.Override("/mcp", challengeWith(401, `resource_metadata="`+f.Issuer+`/custom"`))
	f.Override("/.well-known/oauth-protected-resource", f.ResourceMetadata)
	f.ok(f.beginError())
	f.count("/custom", 1)
}

func TestMalformedMetadataIsNotCalledMissing(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.Override(metadataPath, oauthtest.Answer(200, object{"scopes_supported": "a b"}))
	f.fails(f.beginError(), "provider's metadata", "malformed", "scopes_supported")
	f.Override("/.well-known/openid-configuration", f.Metadata)
	f.login()

	f.Override(resourcePath, oauthtest.Answer(200, object{"authorization_servers": f.Issuer}))
	f.fails(f.beginError(), "metadata of tracker", "malformed", "authorization_servers")
	f.server.Auth.OAuth.Issuer = f.Issuer
	f.login()
}

func TestLoginNeedsNoChallenge(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.Override("/mcp", oauthtest.Answer(200, nil))
	f.login()
	f.Override(resourcePath, http.NotFound)
	same(t, "no provider", errors.Is(f.beginError(), ErrNoProvider), true)
}

func TestChallengeOfAServerThatChecksTheEraFirst(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.Override("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "" {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			challengeWith(401, `scope="basic"`)(w, r)
		}
	})
	f.login()
	same(t, "scope", f.last("/authorize").Form.Get("scope"), "basic")
}

func TestLateChallengeGuidesTheLogin(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.Override(resourcePath, http.NotFound)
	f.Override("/per-tool", f.ResourceMetadata)
	f.Override("/mcp", challengeWith(401, `scope="mail", resource_metadata="`+strings.TrimSuffix(f.URL, "/mcp")+`/per-tool"`))
	f.fails(f.call(f.source()), `run "duduclaw login nova tracker"`)
	f.Override("/mcp", oauthtest.Answer(200, nil))
	f.login()
	same(t, "scope", f.last("/authorize").Form.Get("scope"), "mail")
}

func TestDeclaredEndpointsNeedNoMetadata(t *testing.T) {
	f := setUp(t, schema.OAuth{ClientID: "mine"}, oauthtest.Options{})
	f.Override(resourcePath, http.NotFound)
	f.Override(metadataPath, http.NotFound)
	f.fails(f.beginError(), "declare its issuer or its endpoints")
	f.server.Auth.OAuth.Endpoints = schema.Endpoints{Authorization: f.Issuer + "/authorize", Token: f.Issuer + "/token"}
	f.login()
	f.ok(f.call(f.source()))
}

func TestBrowserIsSentOnlyToAWebAddress(t *testing.T) {
	metadata := object{}
	f := setUp(t, schema.OAuth{}, oauthtest.Options{Metadata: metadata})
	for _, endpoint := range []string{"javascript:void(0)", "file:///notes.txt", "http://login.example/authorize"} {
		metadata["authorization_endpoint"] = endpoint
		f.fails(f.beginError(), "authorization_endpoint cannot be used")
	}
}

func TestExtraHeadersGoOnlyToTheServer(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.server.Headers = map[string]schema.Value{"X-Key": {Secret: "app"}}
	f.login()
	for path, want := range map[string]string{"/mcp": f.secrets["app"], resourcePath: "", metadataPath: "", "/register": "", "/token": ""} {
		same(t, "header to "+path, f.last(path).Header.Get("X-Key"), want)
	}
}

func TestScopeSelection(t *testing.T) {
	offline := []string{"openid", "offline_access"}
	for name, test := range map[string]struct {
		settings            schema.OAuth
		challenged          string
		published, provider []string
		want                string
	}{
		"none is invented":    {provider: offline},
		"published":           {published: []string{"a", "b"}, want: "a b"},
		"challenge first":     {challenged: "c", published: []string{"a"}, want: "c"},
		"declared wins":       {settings: schema.OAuth{Scopes: []string{"d"}}, challenged: "c", want: "d"},
		"declared as none":    {settings: schema.OAuth{Scopes: []string{}}, challenged: "c"},
		"offline if listed":   {challenged: "c", provider: offline, want: "c offline_access"},
		"offline if asked":    {settings: schema.OAuth{OfflineAccess: new(true)}, challenged: "c", want: "c offline_access"},
		"offline if not kept": {settings: schema.OAuth{OfflineAccess: new(false)}, challenged: "c", provider: offline, want: "c"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, test.settings, oauthtest.Options{
				Metadata: object{"scopes_supported": test.provider}, Resource: object{"scopes_supported": test.published}})
			f.Override("/mcp", challengeWith(401, `scope="`+test.challenged+`"`))
			f.login()
			same(t, "scope", f.last("/authorize").Form.Get("scope"), test.want)
			same(t, "has scope", f.last("/authorize").Form.Has("scope"), test.want != "")
		})
	}
}

func TestBearerParams(t *testing.T) {
	for header, want := range map[string]map[string]string{
		`Bearer`: {},
		`bearer Scope = "a b",error=invalid_token`:                        {"scope": "a b", "error": "invalid_token"},
		`Basic realm="x, scope=y", Bearer scope="a", DPoP scope="b"`:      {"scope": "a"},
		`Negotiate YWJj==, Bearer error_description="say \"no\"" scope=a`: {"error_description": `say "no"`, "scope": "a"},
		`Bearer scope="cut`: {"scope": "cut"},
	} {
		if got := bearerParams(http.Header{"Www-Authenticate": {header}}); !maps.Equal(got, want) {
			t.Errorf("%s: got %v", header, got)
		}
	}
}

// A stallingTransport never answers a request for one path.
type stallingTransport struct {
	path  string
	reply string // to all others
}

func (s stallingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path == s.path {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(s.reply))}, nil
}

func TestNoStepOfALoginHangs(t *testing.T) {
	const origin = "http://localhost"
	const everyDocument = `{"authorization_servers":["` + origin + `"],"issuer":"` + origin + `",` +
		`"token_endpoint":"` + origin + `/token","registration_endpoint":"` + origin + `/register","client_id":"c"}`
	server := schema.Server{Remote: schema.Remote{URL: schema.Value{Text: origin + "/mcp"}}, Auth: schema.Auth{OAuth: &schema.OAuth{Grant: schema.GrantClient}}}
	for _, path := range []string{"/mcp", resourcePath, metadataPath, "/register", "/token"} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			source, err := NewSource(Options{Server: server, HTTP: &http.Client{Transport: stallingTransport{path, everyDocument}}, Store: &memoryStore{}})
			if err == nil {
				_, err = source.LoginAsClient(t.Context())
			}
			if err == nil || time.Since(start) != 30*time.Second || !strings.Contains(err.Error(), origin+": no answer in time") {
				t.Errorf("%s: after %s: %v", path, time.Since(start), err)
			}
		})
	}
}

func FuzzBearerParams(f *testing.F) {
	f.Add(`Negotiate YWJj==, Basic realm="x, \"y`, `a "b", \c`)
	f.Fuzz(func(t *testing.T, other, scope string) {
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(scope)
		header := http.Header{"Www-Authenticate": {other, `Bearer scope="` + quoted + `", DPoP scope=another`}}
		if got := bearerParams(header)["scope"]; got != strings.ToValidUTF8(scope, "") {
			t.Errorf("got %q", got)
		}
	})
}

package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const requestTimeout = 30 * time.Second

// requestTokens is the token request of every grant. It is sent exactly once,
// because a code or a rotating refresh token is good exactly once.
func (s *Source) requestTokens(ctx context.Context, terms Terms, form url.Values) (Tokens, error) {
	for name, value := range s.settings.TokenParams {
		form.Set(name, value)
	}
	setIfAny(form, "resource", terms.Resource)
	issued := time.Now().UTC()
	var token *oauth2.Token
	err := s.asClient(ctx, terms, form, func(ctx context.Context) (err error) {
		// This is the one request of x/oauth2 that takes any grant type and parameters.
		config := clientcredentials.Config{TokenURL: terms.Endpoints.Token, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
		token, err = config.Token(ctx)
		return err
	})
	if err != nil {
		return Tokens{}, err
	}
	if schema.CheckHeaderValue(token.AccessToken+token.RefreshToken) != nil {
		return Tokens{}, errors.New("the provider sent a token that is not printable ASCII")
	}
	tokens := Tokens{Access: token.AccessToken, Refresh: token.RefreshToken, Issued: issued}
	if lifetime := time.Until(token.Expiry).Round(time.Second); lifetime > 0 {
		tokens.Expires = issued.Add(lifetime)
	}
	return tokens, nil
}

// asClient runs a request of x/oauth2 with exactly one proof of who we are,
// which it adds to form or to the header, and explains its failure.
func (s *Source) asClient(ctx context.Context, terms Terms, form url.Values, send func(context.Context) error) error {
	secret, err := s.Secrets.Resolve(s.settings.ClientSecret)
	if err != nil {
		return err
	}
	client, method := terms.Client, cmp.Or(s.settings.ClientAuth, terms.Client.Auth)
	secret = cmp.Or(client.Secret, secret)
	transport := &formTransport{next: s.HTTP.Transport}
	switch method {
	case schema.ClientAuthBasic:
		transport.basic = base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(client.ID) + ":" + url.QueryEscape(secret)))
	case schema.ClientAuthPost:
		form.Set("client_secret", secret)
	case schema.ClientAuthJWT:
		assertion, err := s.assertion(terms)
		if err != nil {
			return err
		}
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
	}
	if method != schema.ClientAuthBasic {
		form.Set("client_id", client.ID)
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err = send(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: transport, CheckRedirect: egress.StayOnOrigin}))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return s.newProviderError(answer.Response.StatusCode, answer.ErrorCode, answer.ErrorDescription,
			secret, transport.basic, form.Get("refresh_token"), form.Get("code"), form.Get("code_verifier"), form.Get("device_code"), form.Get("client_assertion"))
	} else if err != nil {
		return fmt.Errorf("no usable answer from the provider: %w", egress.Scrub(err))
	}
	return nil
}

// A formTransport adds the headers that x/oauth2 leaves out, and mends the replies that it would refuse.
type formTransport struct {
	next  http.RoundTripper
	basic string // the credentials, encoded
}

func (t *formTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept", "application/json")
	if t.basic != "" {
		request.Header.Set("Authorization", "Basic "+t.basic)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := readDocument(response.Body, request.URL)
	if err != nil {
		return nil, err
	}
	unwrapped := *response
	unwrapped.Body = io.NopCloser(bytes.NewReader(wholeSeconds(unnest(reply))))
	return &unwrapped, nil
}

// unnest gives the user's token of a reply that has no other, which Slack puts under authed_user.
func unnest(reply []byte) []byte {
	var slack struct {
		Access string         `json:"access_token"`
		Error  string         `json:"error"`
		User   jsontext.Value `json:"authed_user"`
	}
	if json.Unmarshal(reply, &slack) == nil && slack.Access == "" && slack.Error == "" && slack.User.Kind() == '{' {
		return slack.User
	}
	return reply
}

// wholeSeconds makes expires_in an integer, or drops it. For 3600.0, x/oauth2
// would refuse the reply, and with it a refresh token that is sent only once.
func wholeSeconds(reply []byte) []byte {
	const name = "expires_in"
	lifetime := rawjson.Get(reply, name)
	if lifetime == nil {
		return reply
	}
	if seconds, err := strconv.ParseFloat(strings.Trim(string(lifetime), `"`), 64); err == nil && seconds >= 0 {
		return rawjson.Set(reply, strconv.AppendInt(nil, int64(min(seconds, math.MaxInt32)), 10), name)
	}
	return rawjson.Delete(reply, name)
}

func setIfAny(form url.Values, name, value string) {
	if value != "" {
		form.Set(name, value)
	}
}

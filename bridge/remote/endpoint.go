package remote

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

const (
	typeJSON   = "application/json"
	typeStream = "text/event-stream"
)

// An endpoint makes the HTTP requests of one pipe, with the declared headers,
// the credentials and the server's cookies.
type endpoint struct {
	name        string
	url         *url.URL
	header      http.Header
	client      *http.Client
	credentials Credentials
	secrets     schema.SecretValues
}

// An outgoing request is what differs from one to the next.
type outgoing struct {
	method  string
	url     *url.URL // nil for the declared one
	header  http.Header
	message *wire.Message
}

func newEndpoint(options Options) (*endpoint, error) {
	declared, err := options.Secrets.Resolve(options.Server.URL)
	if err != nil {
		return nil, err
	}
	client := *options.HTTP
	client.CheckRedirect = egress.StayOnOrigin
	if client.Jar, err = cookiejar.New(nil); err != nil { // load balancers pin a session by cookie
		return nil, err
	}
	e := &endpoint{name: options.Name, client: &client, credentials: options.Credentials, secrets: options.Secrets}
	if e.url, err = reach.Parse(declared); err != nil {
		return nil, fmt.Errorf("url: %w", err)
	}
	if e.header, err = declaredHeader(options.Server.Headers, options.Secrets); err != nil {
		return nil, err
	}
	if e.credentials == nil {
		e.credentials, err = newBearer(options)
	}
	return e, err
}

func declaredHeader(declared map[string]schema.Value, secrets schema.SecretValues) (http.Header, error) {
	header := http.Header{"User-Agent": {"duduclaw/" + schema.Version()}}
	for name, value := range declared {
		if err := schema.CheckHeaderName(name); err != nil {
			return nil, err
		}
		text, err := headerText(value, secrets)
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", name, err)
		}
		header.Set(name, text)
	}
	return header, nil
}

func headerText(value schema.Value, secrets schema.SecretValues) (string, error) {
	text, err := secrets.Resolve(value)
	if err != nil {
		return "", err
	}
	text = strings.TrimSpace(text)
	return text, schema.CheckHeaderValue(text)
}

// send makes a request, and once more if the credentials can meet a challenge.
func (e *endpoint) send(ctx context.Context, out outgoing) (*http.Response, error) {
	for retried := false; ; retried = true {
		response, err := e.sendOnce(ctx, out)
		if err != nil || !isChallenge(response) {
			return response, err
		}
		response.Body.Close()
		out.header = out.header.Clone()
		out.header.Del("Authorization")
		out.header.Del("Cookie") // the client adds it afresh
		if retried {
			err = cmp.Or(e.credentials.Refused(ctx, tokenOf(response), response.StatusCode, response.Header),
				e.errorf("answered %s to renewed credentials too", statusText(response)))
		} else {
			err = e.credentials.Challenged(ctx, tokenOf(response), response.StatusCode, response.Header)
		}
		if err != nil {
			return nil, wire.Mark(err, wire.ErrNotRun)
		}
	}
}

// isChallenge leaves out a bare 403, which is as likely a firewall's.
func isChallenge(response *http.Response) bool {
	return response.StatusCode == http.StatusUnauthorized ||
		response.StatusCode == http.StatusForbidden && response.Header.Get("WWW-Authenticate") != ""
}

func tokenOf(response *http.Response) string {
	return strings.TrimPrefix(response.Request.Header.Get("Authorization"), "Bearer ")
}

func (e *endpoint) sendOnce(ctx context.Context, out outgoing) (*http.Response, error) {
	token, err := e.credentials.Token(ctx)
	if err != nil {
		return nil, wire.Mark(err, wire.ErrNotRun)
	}
	response, err := egress.Do(e.client, e.request(out, token).WithContext(ctx))
	switch {
	case err == nil:
		return response, nil
	case egress.IsNotSent(err):
		return nil, wire.Mark(e.errorf("cannot be reached: %w", err), wire.ErrNotRun)
	}
	return nil, e.errorf("did not answer: %w", err)
}

// request takes over out.header.
func (e *endpoint) request(out outgoing, token string) *http.Request {
	request := &http.Request{Method: out.method, URL: e.url, Header: out.header}
	if out.url != nil {
		request.URL = out.url
	}
	for name, values := range e.header {
		request.Header[name] = values
	}
	if token != "" {
		request.Header["Authorization"] = []string{"Bearer " + token}
	}
	if out.message == nil {
		request.Header["Accept"] = []string{typeStream}
		return request
	}
	request.Header["Accept"] = []string{typeJSON + ", " + typeStream}
	request.Header["Content-Type"] = []string{typeJSON}
	request.ContentLength, request.Body = int64(out.message.Len()), body(out.message)
	request.GetBody = func() (io.ReadCloser, error) { return body(out.message), nil }
	if isRepeatable(out.message.Method) {
		request.Header["Idempotency-Key"] = nil // net/http's sign that a stale connection may cost a second try
	}
	return request
}

func isRepeatable(method string) bool {
	return strings.HasSuffix(method, "/list") || slices.Contains([]string{
		wire.MethodDiscover, wire.MethodInitialize, wire.MethodPing, wire.MethodReadResource, wire.MethodGetPrompt, wire.NotifyInitialized,
	}, method)
}

// body joins a small message, so that it leaves in one packet with its
// headers, and sends a large one from where it lies.
func body(m *wire.Message) io.ReadCloser {
	const small = 32 << 10
	if m.Len() <= small {
		return io.NopCloser(bytes.NewReader(m.Bytes()))
	}
	parts := m.Parts()
	return io.NopCloser(io.MultiReader(bytes.NewReader(parts[0]), bytes.NewReader(parts[1]), bytes.NewReader(parts[2])))
}

// errorf makes an error whose subject is the server.
func (e *endpoint) errorf(predicate string, arguments ...any) error {
	return fmt.Errorf("server %q %w", e.name, fmt.Errorf(predicate, arguments...))
}

func mediaType(response *http.Response) string {
	name, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func isSuccess(response *http.Response) bool { return response.StatusCode/100 == 2 }

func isStream(response *http.Response) bool {
	return isSuccess(response) && mediaType(response) == typeStream
}

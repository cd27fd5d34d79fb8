package egress_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/schema"
)

// The stub resolver's answers. Nothing connects to them: the stub dialer
// records the address and goes to the test's own server.
const (
	public  = "11.0.0.1"
	private = "192.0.2.7"
)

// A world is a made-up network in which every address is one TLS server.
type world struct {
	server  *httptest.Server
	options egress.Options

	mu      sync.Mutex
	dialled []string
}

func newWorld(t *testing.T, handler http.HandlerFunc) *world {
	w := &world{server: httptest.NewUnstartedServer(handler)}
	w.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	w.server.StartTLS()
	t.Cleanup(w.server.Close)
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.server.Certificate().Raw}))
	savedOnWindows := "\uFEFF" + strings.ReplaceAll(certificate, "\n", "\r\n")
	if err := os.WriteFile(caFile, []byte(savedOnWindows), 0o600); err != nil {
		t.Fatal(err)
	}
	w.options = egress.Options{URL: "https://example.com/mcp", CAFile: caFile, Proxy: schema.NoProxy, Lookup: lookup, Dial: w.dial}
	return w
}

func lookup(_ context.Context, _, host string) (addresses []netip.Addr, err error) {
	answer, ok := map[string][]string{
		"example.com": {public}, "other.example.com": {public}, "inner.example.com": {private},
		"mixed.example.com": {public, private}, "home.example.com": {"127.0.0.1"}, "localhost": {"127.0.0.1"},
	}[host]
	if !ok {
		return nil, &net.DNSError{Name: host, Err: "no such host"}
	}
	for _, address := range answer {
		addresses = append(addresses, netip.MustParseAddr(address))
	}
	return addresses, nil
}

func (w *world) dial(_ context.Context, network, address string) (net.Conn, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dialled = append(w.dialled, address)
	return net.Dial(network, w.server.Listener.Addr().String())
}

func newClient(t *testing.T, options egress.Options) *http.Client {
	t.Helper()
	client, err := egress.NewClient(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// fetch returns the body, or the error's text.
func fetch(client *http.Client, method, url string) (string, error) {
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader("payload")
	}
	request, _ := http.NewRequest(method, url, body)
	request.Header.Set("X-Key", "key")
	response, err := egress.Do(client, request)
	if err != nil {
		return err.Error(), err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return string(data), err
}

// redirector redirects as its query says, and otherwise tells what it got.
func redirector(w http.ResponseWriter, r *http.Request) {
	to := r.URL.Query().Get("to")
	if r.URL.Query().Has("again") {
		to = r.RequestURI
	}
	if to != "" {
		status := http.StatusTemporaryRedirect
		if r.URL.Query().Has("found") {
			status = http.StatusFound
		}
		http.Redirect(w, r, to, status)
		return
	}
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s key=%s referer=%s body=%s", r.Host, r.Header.Get("X-Key"), r.Referer(), body)
}

func TestGuard(t *testing.T) {
	for url, want := range map[string]string{
		"https://inner.example.com/s3cret?s3cret": `inner.example.com (192.0.2.7) is not a public address; to admit it, add "192.0.2.7/32" to allow_networks`,
		"https://mixed.example.com/s3cret":        "not a public address",
		"https://home.example.com/s3cret":         "on loopback",
		"https://localhost/s3cret":                "on loopback",
		"http://example.com/s3cret":               "not https",
		"https://" + private + "/s3cret":          "not a public address",
	} {
		w := newWorld(t, redirector)
		got, err := fetch(newClient(t, w.options), http.MethodPost, url)
		if !strings.Contains(got, want) || strings.Contains(got, "s3cret") || !egress.IsRefused(err) || !egress.IsNotSent(err) || w.dialled != nil {
			t.Errorf("%s: got %q after dialling %v, want a refusal with %q", url, got, w.dialled, want)
		}
	}
}

func TestDialsTheAddressThatWasChecked(t *testing.T) {
	w := newWorld(t, redirector)
	w.options.AllowNetworks = []string{"192.0.2.0/24"}
	client := newClient(t, w.options)
	for _, url := range []string{"https://example.com/", "https://inner.example.com:8443/"} {
		if got, err := fetch(client, http.MethodGet, url); err != nil {
			t.Fatal(got)
		}
	}
	if want := []string{public + ":443", private + ":8443"}; !slices.Equal(w.dialled, want) {
		t.Errorf("dialled %v, want %v", w.dialled, want)
	}
}

func TestASilentAddressDoesNotHoldUpTheNext(t *testing.T) {
	w := newWorld(t, redirector)
	w.options.AllowNetworks = []string{private}
	w.options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if strings.HasPrefix(address, public) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return w.dial(ctx, network, address)
	}
	if got, err := fetch(newClient(t, w.options), http.MethodGet, "https://mixed.example.com/"); err != nil {
		t.Error(got)
	}
}

func TestConnectingHasItsOwnDeadline(t *testing.T) {
	for name, dial := range map[string]func(context.Context, string, string) (net.Conn, error){
		"dialling": func(ctx context.Context, _, _ string) (net.Conn, error) { <-ctx.Done(); return nil, ctx.Err() },
		"TLS":      func(context.Context, string, string) (net.Conn, error) { silent, _ := net.Pipe(); return silent, nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			start, client := time.Now(), newClient(t, egress.Options{URL: "https://example.com", Proxy: schema.NoProxy, Lookup: lookup, Dial: dial})
			if got, err := fetch(client, http.MethodPost, "https://example.com"); !egress.IsNotSent(err) || time.Since(start) != 15*time.Second || strings.Contains(got, "context") {
				t.Errorf("%s: after %s: %s", name, time.Since(start), got)
			}
		})
	}
}

func TestRedirects(t *testing.T) {
	client := newClient(t, newWorld(t, redirector).options)
	for _, test := range []struct{ method, query, want string }{
		{"POST", "to=/s3cret/", "example.com key=key referer= body=payload"},
		{"POST", "to=https://other.example.com/s3cret", "redirects to another origin, https://other.example.com"},
		{"POST", "to=http://example.com/s3cret/", `add a final "/"`},
		{"POST", "to=/elsewhere&found", "would drop the request's body"},
		{"GET", "to=https://other.example.com/", "other.example.com key= referer= body="},
		{"GET", "to=https://inner.example.com/s3cret", "not a public address"},
		{"GET", "to=http://example.com/", "redirects to another origin"},
		{"GET", "again", "in circles"},
	} {
		if got, _ := fetch(client, test.method, "https://example.com/s3cret?"+test.query); !strings.Contains(got, test.want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s %s: got %q, want %q", test.method, test.query, got, test.want)
		}
	}
}

func TestUnknownAuthorityNamesTheSetting(t *testing.T) {
	options := newWorld(t, redirector).options
	options.CAFile = ""
	got, err := fetch(newClient(t, options), http.MethodPost, "https://example.com/s3cret")
	if !strings.Contains(got, "ca_file") || strings.Contains(got, "s3cret") || !egress.IsNotSent(err) {
		t.Errorf("got %q", got)
	}
}

func TestProxyIsExemptAndItsTargetIsNot(t *testing.T) {
	w := newWorld(t, redirector)
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		tunnels.Add(1)
		upstream, _ := net.Dial("tcp", w.server.Listener.Addr().String())
		client, _, _ := http.NewResponseController(rw).Hijack()
		defer client.Close()
		defer upstream.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	t.Cleanup(proxy.Close)
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		t.Setenv(name, "")
	}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy"} {
		t.Setenv(name, proxy.URL)
	}
	w.options.URL = "https://unresolved.example.com/mcp"
	w.options.Dial = func(_ context.Context, network, address string) (net.Conn, error) {
		if address != proxy.Listener.Addr().String() {
			return nil, errors.New("went around the proxy")
		}
		return net.Dial(network, address)
	}
	for _, w.options.Proxy = range []string{"", proxy.URL} {
		tunnels.Store(0)
		client := newClient(t, w.options)
		for host, want := range map[string]string{
			"example.com": "body=payload", "unresolved.example.com": "body=payload",
			"inner.example.com": "not a public address", "unknown.example.com": "cannot check",
		} {
			if got, _ := fetch(client, http.MethodPost, "https://"+host); !strings.Contains(got, want) {
				t.Errorf("%s through %q: got %q, want %q", host, w.options.Proxy, got, want)
			}
		}
		if tunnels.Load() != 2 {
			t.Errorf("the proxy saw %d tunnels, want 2", tunnels.Load())
		}
	}
}

func TestRetrying(t *testing.T) {
	var tries atomic.Int32
	w := newWorld(t, func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, "try ", tries.Load())
	})
	client := egress.Retrying(newClient(t, w.options))
	if got, _ := fetch(client, http.MethodGet, "https://example.com/"); got != "try 2" {
		t.Errorf("got %q, want the second try", got)
	}
	if got, err := fetch(client, http.MethodGet, "https://inner.example.com/s3cret"); !egress.IsRefused(err) || strings.Contains(got, "s3cret") {
		t.Errorf("got %q, want a refusal without the path", got)
	}
}

package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/reach"
)

// A callback is an address that may finish a login, and a way to say whether it did.
type callback struct {
	address *url.URL
	answer  func(error)
}

// loginInBrowser takes the browser's request or a pasted address, whichever comes first.
func (a *app) loginInBrowser(c *cli.Context, opener *bridge.Opener, login *ops.Login) (oauth.Outcome, error) {
	listener, redirect, err := listenForCallback(login.Server.Auth.OAuth.RedirectURI)
	if err != nil {
		return oauth.Outcome{}, err
	}
	defer listener.Close()
	address, err := login.Begin(c.Context, redirect)
	if err != nil {
		return oauth.Outcome{}, err
	}
	ctx, cancel := context.WithTimeoutCause(c.Context, oauth.LoginLifetime, errors.New("nobody finished the login within 10 minutes; run it again"))
	callbacks := make(chan callback)
	server := &http.Server{Handler: callbackHandler(ctx, callbacks), ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed, and pasting works without it
	defer server.Close()
	defer cancel()

	a.say("To sign %s in to %s, open this address:", login.Agent, login.Name)
	a.showAddress(c, address)
	a.say("If the browser is on another machine, it ends on a page that does not load. Paste that page's address here.")
	go a.readPasted(ctx, callbacks)
	for {
		select {
		case <-ctx.Done():
			return oauth.Outcome{}, login.Fail(context.Cause(ctx))
		case next := <-callbacks:
			account, outcome, err := ops.CompleteLogin(ctx, opener, next.address)
			if next.answer(err); errors.Is(err, oauth.ErrStrayCallback) {
				a.warn("%v; still waiting", err)
			} else if err != nil && account == (oauth.Account{}) {
				return outcome, login.Fail(err)
			} else if account == accountArgs(c) {
				return outcome, err
			} else {
				a.warn("that address answered the login of %s; still waiting", account)
			}
		}
	}
}

// listenForCallback listens where the declared redirect URI says, else on any free port.
func listenForCallback(declared string) (listener net.Listener, redirect string, err error) {
	if declared == "" {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, "", err
		}
		return listener, "http://" + listener.Addr().String() + oauth.CallbackPath, nil
	}
	target, err := reach.Parse(declared)
	if err != nil {
		return nil, "", err
	}
	host := "127.0.0.1" // a browser tries it for every name of loopback
	if address, err := netip.ParseAddr(target.Hostname()); err == nil {
		host = address.String()
	}
	if listener, err = net.Listen("tcp", net.JoinHostPort(host, cmp.Or(target.Port(), "80"))); err != nil {
		return nil, "", fmt.Errorf("cannot listen on the redirect_uri: %w; free that port, or declare another that the provider accepts", err)
	}
	return listener, declared, nil
}

func callbackHandler(ctx context.Context, callbacks chan<- callback) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); r.Method != http.MethodGet || !query.Has("state") && !query.Has("code") && !query.Has("error") {
			http.NotFound(w, r)
			return
		}
		answered := make(chan struct{})
		answer := func(err error) {
			defer close(answered)
			status, message := http.StatusOK, "Connected. You can close this tab.\n"
			if err != nil {
				status, message = http.StatusBadRequest, fmt.Sprintf("Not connected: %v\n", err)
			}
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Content-Length", fmt.Sprint(len(message)))
			w.WriteHeader(status)
			fmt.Fprint(w, message)
			_ = http.NewResponseController(w).Flush() // the terminal has the outcome too
		}
		select {
		case callbacks <- callback{r.URL, answer}:
			<-answered
		case <-ctx.Done():
		}
	}
}

func (a *app) readPasted(ctx context.Context, callbacks chan<- callback) {
	for lines := bufio.NewScanner(onlyInForeground(a.stdin)); lines.Scan(); {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		address, err := oauth.ParsePasted(lines.Text())
		if err != nil {
			a.warn("%v", err)
			continue
		}
		select {
		case callbacks <- callback{address, func(error) {}}:
		case <-ctx.Done():
			return
		}
	}
}

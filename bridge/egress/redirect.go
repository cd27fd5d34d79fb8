package egress

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"duduclaw.dev/duduclaw/schema/reach"
)

const maxRedirects = 5

// checkRedirect lets a GET of public metadata move to another origin, without
// its headers. The transport checks each hop.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first, previous := via[0], via[len(via)-1]
	downgrade := previous.URL.Scheme == "https" && next.URL.Scheme != "https"
	if first.Method != http.MethodGet || downgrade || len(via) > maxRedirects {
		return StayOnOrigin(next, via)
	}
	next.Header.Del("Referer")
	if reach.Origin(next.URL) != reach.Origin(first.URL) {
		next.Header = http.Header{"Accept": first.Header["Accept"]}
	}
	return nil
}

// StayOnOrigin is the CheckRedirect for requests that carry credentials or a
// body: it follows a redirect only within the origin, and with the same method.
func StayOnOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	next.Header.Del("Referer") // it would hold the previous path and query
	problem := ""
	switch {
	case len(via) > maxRedirects:
		return &refusal{errors.New("the server redirects in circles; check its URL")}
	case reach.Origin(next.URL) != reach.Origin(first.URL):
		problem = "to another origin, " + reach.Origin(next.URL)
	case next.Method != first.Method:
		problem = fmt.Sprintf("with status %d, which would drop the request's body", next.Response.StatusCode)
	default:
		return nil
	}
	advice := "declare the URL at which it answers directly"
	if next.URL.Hostname() == first.URL.Hostname() {
		switch next.URL.Path {
		case first.URL.Path + "/":
			advice = `add a final "/" to the declared URL's path`
		case strings.TrimSuffix(first.URL.Path, "/"):
			if next.URL.Path != first.URL.Path {
				advice = `remove the final "/" from the declared URL's path`
			}
		}
	}
	return &refusal{fmt.Errorf("the server redirects %s; %s", problem, advice)}
}

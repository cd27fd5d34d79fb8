package egress

import (
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"duduclaw.dev/duduclaw/schema/reach"
)

// A refusal is a decision of the guard.
type refusal struct{ error }

// IsRefused reports whether the guard stopped a request, so that trying again is of no use.
func IsRefused(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	return refused
}

type notSent struct{ error }

func (e *notSent) Unwrap() error { return e.error }

// unsent fails a request that was never written. A RoundTripper must close its body all the same.
func unsent(request *http.Request, cause error) error {
	if request.Body != nil {
		request.Body.Close()
	}
	return &notSent{cause}
}

// IsNotSent reports whether a request provably did not reach the server whole.
func IsNotSent(err error) bool {
	_, unsent := errors.AsType[*notSent](err)
	return unsent
}

// Do is client.Do with a scrubbed error.
func Do(client *http.Client, request *http.Request) (*http.Response, error) {
	response, err := client.Do(request)
	return response, Scrub(err)
}

// Scrub cuts the URL in an error of net/http down to its origin, since a path
// or query may hold a key. It looks through wrapping, and keeps it.
func Scrub(err error) error {
	failure, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	short := failure.Err.Error()
	if strings.HasPrefix(short, "failed to parse Location") {
		short = "the server redirects to an invalid URL"
	} else if strings.Contains(short, context.DeadlineExceeded.Error()) {
		short = "no answer in time; check that it is up, and any VPN or proxy on the way"
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		short += "; if it is your own, name it in ca_file"
	}
	if target, err := url.Parse(failure.URL); err == nil && target.Host != "" && !IsRefused(failure) {
		short = reach.Origin(target) + ": " + short
	}
	return &scrubbed{strings.ReplaceAll(err.Error(), failure.Error(), short), err}
}

type scrubbed struct {
	text  string
	cause error
}

func (e *scrubbed) Error() string { return e.text }
func (e *scrubbed) Unwrap() error { return e.cause }

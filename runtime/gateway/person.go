package gateway

import (
	"context"
	"errors"
	"net/http"

	"duduclaw.dev/duduclaw/schema"
)

// A Person is the holder of a key with a role.
type Person struct {
	Name string // the key's
	Role schema.Role
	// Key ends when the key is removed, changed or expires, and whatever it opened should too.
	Key context.Context
}

// Identify returns the person who holds a key, and charges them for one request.
// Its error is fit to show, and to pass to Refuse.
func (g *Gateway) Identify(key string) (Person, error) {
	h, err := g.terms.Load().authenticate(key)
	if err != nil {
		return Person{}, err
	}
	if h.role == "" {
		return Person{}, refusalf(http.StatusForbidden, "this is an agent's key; a key with a role is needed")
	}
	return Person{h.name, h.role, h.ctx}, nil
}

// Authorize checks a request's Host, Origin and bearer key, which must have at least that role.
func (g *Gateway) Authorize(r *http.Request, role schema.Role) (Person, error) {
	if err := g.CheckOrigin(r); err != nil {
		return Person{}, err
	}
	person, err := g.Identify(bearer(r))
	if err == nil && !person.Role.Includes(role) {
		return Person{}, refusalf(http.StatusForbidden, "this needs the role %s, and the key has %s", role, person.Role)
	}
	return person, err
}

// CheckOrigin refuses a request whose Host or Origin is not declared.
func (g *Gateway) CheckOrigin(r *http.Request) error { return g.terms.Load().origins.check(r) }

// Refuse answers with an error of Identify, Authorize or CheckOrigin, under the status that it calls for.
func Refuse(w http.ResponseWriter, err error) { refuse(w, nil, err) }

// RetryAfter is the seconds to wait after an error of Identify that comes from a rate limit, and otherwise 0.
func RetryAfter(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.retryAfter
	}
	return 0
}

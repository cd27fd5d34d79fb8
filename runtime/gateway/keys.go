package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

const (
	// shortKey is the length below which a key could be guessed.
	shortKey = 16
	// guessesPerMinute is how many wrong short keys are taken, from everybody together.
	guessesPerMinute = 60
)

var (
	errKeyUnknown = refusalf(http.StatusUnauthorized, "the key is unknown or has expired")
	errGuessing   = &refusal{
		status: http.StatusTooManyRequests, retryAfter: 1,
		text: `too many wrong keys have been tried, so short keys are refused for now; try again, or use one from "duduclaw secret generate"`,
	}
	// errKeyRevoked is no 401, which would tell a client that its call never ran.
	errKeyRevoked = refusalf(http.StatusForbidden, "the key was removed or changed, or has expired, so the outcome of a call in flight is unknown")
)

// Keys are looked up by digest, so the time that takes tells nothing about any of them.
type digest = [sha256.Size]byte

// A holder is whoever has one key, with all that they have opened.
type holder struct {
	name  string
	agent string
	role  schema.Role
	lane  policy.Lane

	ctx    context.Context // ends when the key does
	revoke context.CancelCauseFunc

	expiry  atomic.Pointer[time.Time]
	timer   *time.Timer // guarded by the gateway's updating
	buckets buckets
	streams atomic.Int32 // how many are being read

	mu       sync.Mutex
	sessions table[*mcpSession]
	feeds    table[*feed]
	watchers map[*mergedListener]bool
}

// admit makes the holders of a config's keys, keeping those that are the same as before.
func (g *Gateway) admit(keys map[string]schema.Key, secrets schema.SecretValues, before map[digest]*holder) map[digest]*holder {
	names := map[digest][]string{}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		value := strings.TrimSpace(secrets[keys[name].Secret])
		if value == "" {
			g.Log.Warn("a key has no value on this host, and admits nobody", "key", name)
			continue
		}
		digest := sha256.Sum256([]byte(value))
		if names[digest] = append(names[digest], name); len(value) < shortKey && before[digest] == nil {
			g.Log.Warn(`a key is short enough to guess; replace it with "duduclaw secret generate"`, "key", name)
		}
	}
	holders := make(map[digest]*holder, len(names))
	for digest, names := range names {
		key := keys[names[0]]
		if len(names) > 1 {
			g.Log.Error("keys have the same value, so none of them admits anybody", "keys", names)
			continue
		} else if key.Expired(time.Now()) {
			continue
		}
		h, lane := before[digest], cmp.Or(key.Lane, policy.Normal)
		if h == nil || h.ctx.Err() != nil || h.name != names[0] || h.agent != key.Agent || h.role != key.Role || h.lane != lane {
			h = &holder{
				name: names[0], agent: key.Agent, role: key.Role, lane: lane,
				sessions: map[string]*mcpSession{}, feeds: map[string]*feed{}, watchers: map[*mergedListener]bool{},
			}
			h.ctx, h.revoke = context.WithCancelCause(g.ctx)
			context.AfterFunc(h.ctx, func() { g.pool.closeWhere(func(u *upstream) bool { return u.key.holder == h }) })
		}
		h.buckets.set(key.Rate)
		expiry, _ := key.Expiry() // or it would have expired
		h.expireAt(expiry)
		holders[digest] = h
	}
	return holders
}

func (h *holder) expireAt(expiry time.Time) {
	if h.timer != nil {
		h.timer.Stop()
	}
	if expiry.IsZero() {
		h.expiry.Store(nil)
		return
	}
	h.expiry.Store(&expiry)
	h.timer = time.AfterFunc(time.Until(expiry), func() { h.revoke(errKeyRevoked) })
}

// isValid also reads the wall clock, since a timer stands still while the machine sleeps.
func (h *holder) isValid() bool {
	if expiry := h.expiry.Load(); expiry != nil && !time.Now().Before(*expiry) {
		h.revoke(errKeyRevoked)
	}
	return h.ctx.Err() == nil
}

// authenticate finds a key's holder, and charges them for one request.
func (t *terms) authenticate(key string) (*holder, error) {
	if key == "" {
		return nil, refusalf(http.StatusUnauthorized, `a key is needed; send it as "Authorization: Bearer KEY"`)
	}
	h := t.keys[sha256.Sum256([]byte(key))]
	// A right key must look like a wrong one once the guesses are spent. Long keys are exempt, so that no stranger can lock them out.
	if len(key) < shortKey && (h == nil && !t.guesses.Allow() || h != nil && t.guesses.Tokens() < 1) {
		return nil, errGuessing
	}
	if h == nil || !h.isValid() {
		return nil, errKeyUnknown
	}
	return h, h.buckets.requests.take("requests")
}

func bearer(r *http.Request) string {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(key)
}

// keyInQuery keeps a "+", as a key in base64 has, since pages append their key to the URL as it is.
func keyInQuery(r *http.Request) string {
	query, _ := url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, "+", "%2B")) // what is malformed is no key
	return query.Get("api_key")
}

// sweep ends what a holder has left unused for too long.
func (h *holder) sweep() {
	if !h.isValid() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions.sweep(sessionLifetime)
	h.feeds.sweep(feedLifetime)
}

// ended is why a holder's call was cut short.
func ended(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, errShutdown) {
		return cause
	}
	return refusalf(http.StatusServiceUnavailable, "%v, so the outcome of a call in flight is unknown", errShutdown)
}

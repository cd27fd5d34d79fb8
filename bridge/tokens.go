package bridge

import (
	"slices"
	"sync"
	"sync/atomic"

	"duduclaw.dev/duduclaw/bridge/redact"
)

// tokensRemembered is how many of a server's access tokens stay redacted: the
// one in use, and those that a reply still on its way could hold.
const tokensRemembered = 4

// usedTokens are the access tokens, and the credentials of env files, that this process has lately sent for one agent.
type usedTokens struct {
	all atomic.Pointer[[]string] // replaced on each change; nil before the first

	mu       sync.Mutex
	byServer map[string][][]string
}

// concealer returns the function that a connection gives each token to, before it sends it.
// Those that it gives at once count as one.
func (u *usedTokens) concealer(server string) func(tokens ...string) {
	return func(tokens ...string) {
		u.mu.Lock()
		defer u.mu.Unlock()
		known := u.byServer[server]
		isEmpty := !slices.ContainsFunc(tokens, func(token string) bool { return token != "" })
		if isEmpty || slices.ContainsFunc(known, func(given []string) bool { return slices.Equal(given, tokens) }) {
			return
		}
		if u.byServer == nil {
			u.byServer = map[string][][]string{}
		}
		u.byServer[server] = append(known[max(0, len(known)-tokensRemembered+1):], tokens)
		var all []string
		for _, given := range u.byServer {
			all = append(all, slices.Concat(given...)...)
		}
		u.all.Store(&all)
	}
}

// over returns a function that gives base, widened by the tokens of that moment.
func (u *usedTokens) over(base *redact.Redactor) func() *redact.Redactor {
	type widened struct {
		tokens   *[]string
		redactor *redact.Redactor
	}
	var last atomic.Pointer[widened]
	last.Store(&widened{nil, base})
	return func() *redact.Redactor {
		w := last.Load()
		if tokens := u.all.Load(); tokens != w.tokens {
			w = &widened{tokens, base.WithSecrets(*tokens)}
			last.Store(w)
		}
		return w.redactor
	}
}

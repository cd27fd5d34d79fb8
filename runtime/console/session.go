package console

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"duduclaw.dev/duduclaw/runtime/clock"
	"duduclaw.dev/duduclaw/runtime/gateway"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/watch"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

const (
	// LinkLifetime is how long a one-time link works.
	LinkLifetime    = 10 * time.Minute
	sessionLifetime = 12 * time.Hour

	cookieName   = "duduclaw"
	sessionsPath = "/s/"
)

var errSignedOut = refusalf(http.StatusUnauthorized, "sign in first")

func addressPath(h *home.Home) string { return filepath.Join(h.Dir(), "console.url") }

// Listening records where the console is, for NewLink in any process.
func (c *Console) Listening(address string) {
	u, err := url.Parse(address)
	if err == nil {
		if c.port.Store(u.Port()); net.ParseIP(u.Hostname()).IsUnspecified() {
			u.Host = net.JoinHostPort("127.0.0.1", u.Port())
		}
		err = home.WriteFile(addressPath(c.Opener.Home), []byte(u.String()))
	}
	if err != nil {
		c.Opener.Log.Warn(`cannot record the console's address for "duduclaw console"`, "error", err)
	}
}

// Forget undoes Listening, so that no link leads to whoever has the address next.
func (c *Console) Forget() error { return os.RemoveAll(addressPath(c.Opener.Home)) }

// NewLink returns a URL that signs an operator in once, as an admin. With no base, it leads to the home's serve.
func NewLink(ctx context.Context, h *home.Home, st *store.Store, base, operator string) (string, error) {
	if base == "" {
		address, err := os.ReadFile(addressPath(h))
		if base = string(address); err != nil || !ops.Serving(h) {
			return "", fmt.Errorf(`no serve is listening for the home %s; start "duduclaw serve", or name its home with --home`, h.Dir())
		}
	} else if u, err := url.Parse(base); err != nil || u.Scheme != "http" && u.Scheme != "https" || strings.TrimSuffix(base, "/") != u.Scheme+"://"+u.Host {
		return "", errors.New(`the console's address is a scheme and a host, such as "https://console.example.com"`)
	}
	token := rand.Text()
	pass := store.Pass{Kind: store.PassLink, Operator: operator, Expires: time.Now().Add(LinkLifetime)}
	return strings.TrimSuffix(base, "/") + "/login?link=" + token, st.AddPass(ctx, token, pass)
}

// pass returns a pass that holds, or store.ErrNotFound. One from before the clock was set back is ended for good.
func (v *visit) pass(kind store.PassKind, token string, lifetime time.Duration) (store.Pass, error) {
	pass, err := v.Store.Pass(v.ctx, kind, token)
	if err == nil && clock.IsOver(pass.Expires, lifetime) {
		return store.Pass{}, cmp.Or(v.Store.SpendPass(v.ctx, token), store.ErrNotFound)
	}
	return pass, err
}

func (v *visit) followLink() error {
	token := v.query("link")
	if token == "" || v.r.Method == http.MethodHead {
		return v.render(http.StatusOK, "login", "Sign in", loginForm{})
	}
	link, err := v.pass(store.PassLink, token, LinkLifetime)
	if err == nil {
		err = v.Store.SpendPass(v.ctx, token)
	}
	if errors.Is(err, store.ErrNotFound) {
		return refusalf(http.StatusUnauthorized, `that link has been used or has expired; run "duduclaw console" for another`)
	} else if err != nil {
		return err
	}
	return v.openSession(store.Pass{Operator: link.Operator}, link.Operator, "")
}

type loginForm struct {
	Problem, Next string
	Resumable     bool // a session that the browser has would do
}

func (v *visit) login() error {
	key := strings.TrimSpace(v.r.PostFormValue("key"))
	if key == "" {
		return refusalf(http.StatusUnauthorized, "enter your key")
	}
	person, err := v.Gateway.Identify(key)
	if seconds := gateway.RetryAfter(err); seconds > 0 {
		v.w.Header().Set("Retry-After", strconv.Itoa(seconds))
		return refusal{http.StatusTooManyRequests, err}
	} else if err != nil {
		return refusal{http.StatusUnauthorized, err}
	}
	return v.openSession(store.Pass{Key: person.Name}, ops.KeyActor(person.Name), key)
}

// keyProof binds a session to a key's value. Without the token it says nothing about the key.
func keyProof(token, key string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(strings.TrimSpace(key)))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func (v *visit) openSession(pass store.Pass, actor, key string) error {
	token := rand.Text()
	pass.Kind, pass.KeyProof, pass.Expires = store.PassSession, keyProof(token, key), time.Now().Add(sessionLifetime)
	if err := v.Opener.Audit.Record(home.AuditRecord{Event: "console_login", Actor: actor}); err != nil {
		return err
	}
	if err := v.Store.AddPass(v.ctx, token, pass); err != nil {
		return err
	}
	v.setCookie(sessionPath(token), token, int(sessionLifetime.Seconds()))
	return v.redirect(sessionPath(token) + landing(v.r.PostFormValue("next")))
}

// landing is where a sign-in leads that was asked for on a path. No page of the menu contacts a server when it opens.
func landing(path string) string {
	if slices.ContainsFunc(menu(schema.RoleAdmin), func(item menuItem) bool { return item.Path == path }) {
		return path
	}
	return "/"
}

// sessionPath is what a session's pages are under, and the only path that its cookie is sent to. A browser
// sends a host's cookies to all its ports, so any other server there would get one whose path it could guess.
func sessionPath(token string) string {
	sum := sha256.Sum256([]byte("path of " + token))
	return fmt.Sprintf("%s%.16x", sessionsPath, sum)
}

// path is the request's, without a session's.
func (v *visit) path() string {
	return strings.TrimPrefix(v.r.URL.Path, sessionsPath+v.r.PathValue("session"))
}

func (v *visit) setCookie(path, token string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: token, Path: path, MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(v.origin(), "https:"),
	})
}

// token passes over any cookie of the same name that another port has set.
func (v *visit) token() string {
	for _, cookie := range v.r.CookiesNamed(cookieName) {
		if sessionPath(cookie.Value) == sessionsPath+v.r.PathValue("session") {
			return cookie.Value
		}
	}
	return ""
}

// resumeSession takes the role from the config in force, so that an edit binds sessions at once.
func (v *visit) resumeSession() error {
	token := v.token()
	if token == "" {
		return errSignedOut
	}
	pass, err := v.pass(store.PassSession, token, sessionLifetime)
	if errors.Is(err, store.ErrNotFound) {
		return errSignedOut
	} else if err != nil {
		return err
	} else if pass.Key == "" {
		v.admin.Actor, v.role, v.base = pass.Operator, schema.RoleAdmin, sessionPath(token)
		return nil
	}
	key := v.state.Config.Keys[pass.Key]
	if key.Role == "" || key.Expired(time.Now()) || pass.KeyProof != keyProof(token, v.state.Secrets[key.Secret]) {
		return errSignedOut
	}
	v.admin.Actor, v.role, v.base = ops.KeyActor(pass.Key), key.Role, sessionPath(token)
	return nil
}

// endSessions makes sure that the sessions of a removed key do not come back with it.
func (c *Console) endSessions(before, now *watch.State) {
	for name, key := range before.Config.Keys {
		if key.Role != "" && now.Config.Keys[name].Role == "" {
			if err := c.Store.EndSessionsOf(c.ctx, name); err != nil && c.ctx.Err() == nil {
				c.Opener.Log.Warn("cannot delete the sessions of a removed key, which are refused all the same", "key", name, "error", err)
			}
		}
	}
}

func (v *visit) logout() error {
	if err := v.Store.SpendPass(v.ctx, v.token()); err != nil {
		return err
	}
	v.setCookie(v.base, "", -1)
	return v.redirect("/login")
}

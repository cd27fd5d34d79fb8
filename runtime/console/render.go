package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/text"
)

//go:embed templates assets
var files embed.FS

// pageSize is the most rows that a table shows at once.
const pageSize = 50

func parseTemplates() (*template.Template, error) {
	// Escaping keeps others' text from being markup; these keep it from turning the page's text around.
	line := func(value any) string { return text.Line(fmt.Sprint(value)) }
	return template.New("").Funcs(template.FuncMap{
		"line": line, "lines": func(value any) string { return text.Block(fmt.Sprint(value)) },
		"clip": func(limit int, s string) string { return line(text.Clip(s, limit)) }, "count": text.Count,
		"sentence": sentence, "indent": indent, "tone": tone, "label": label, "left": timeLeft, "host": hostOf,
		"list": func(items ...any) []any { return items },
	}).ParseFS(files, "templates/*.html")
}

func sentence(value any) string {
	s := text.Block(fmt.Sprint(value))
	if first, size := utf8.DecodeRuneInString(s); size > 0 && !strings.ContainsAny(strings.SplitN(s, " ", 2)[0], "_./") {
		return string(unicode.ToUpper(first)) + s[size:]
	}
	return s
}

// indent keeps each number and escape as it was sent: a person approves what they saw.
func indent(value jsontext.Value) string {
	value = value.Clone()
	_ = value.Indent(jsontext.WithIndent("  ")) // what is not JSON is shown as it is
	return text.Block(string(value))
}

// tone picks a badge's colour and sign.
func tone(state any) string {
	switch fmt.Sprint(state) {
	case "allow", "Ready", "approved", "succeeded", "applied":
		return "good"
	case "ask", "NeedsLogin", "pending", "awaiting_approval", "suspicious":
		return "warn"
	case "block", "Stalled", "denied", "failed", "interrupted":
		return "bad"
	}
	return "idle"
}

func label(state any) string {
	return sentence(strings.NewReplacer("NeedsLogin", "Needs login", "_", " ").Replace(fmt.Sprint(state)))
}

func timeLeft(until time.Time) string {
	if left := time.Until(until); left < 2*time.Hour {
		return fmt.Sprintf("%d min left", int(left.Minutes())+1)
	}
	return fmt.Sprintf("%d h left", int(time.Until(until).Hours()))
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Host
	}
	return ""
}

type menuItem struct {
	Path, Title string
	Current     bool
	Waiting     int
}

func menu(role schema.Role) (items []menuItem) {
	for _, route := range routes() {
		if route.title != "" && role.Includes(route.role) {
			items = append(items, menuItem{Path: strings.TrimPrefix(route.pattern, "GET "), Title: route.title})
		}
	}
	return items
}

// A frame is what every template gets.
type frame struct {
	Title, Config, Actor string
	Base, Here           string // what links are relative to, and the page's own address
	Role                 schema.Role
	Menu                 []menuItem
	Query                url.Values
	Page                 any
}

func (v *visit) show(name, title string, page any) error {
	return v.render(http.StatusOK, name, title, page)
}

// render answers with a page, or with 304 to the script that has it already.
func (v *visit) render(status int, name, title string, page any) error {
	f := frame{
		Title: title, Config: v.state.Config.Name, Actor: v.admin.Actor, Base: v.base, Here: v.r.URL.RequestURI(),
		Role: v.role, Menu: menu(v.role), Query: v.r.URL.Query(), Page: page,
	}
	path := cmp.Or(v.methods[v.r.PathValue("method")].page, v.path())
	for i, item := range f.Menu {
		f.Menu[i].Current, f.Menu[i].Waiting = strings.HasPrefix(path, item.Path), v.waitingAt(item.Path)
	}
	var body bytes.Buffer
	for _, part := range []string{"head", name, "foot"} {
		if err := v.templates.ExecuteTemplate(&body, part, f); err != nil {
			return refusal{http.StatusInternalServerError, err}
		}
	}
	tag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(body.Bytes()))
	if v.w.Header().Set("ETag", tag); status == http.StatusOK && v.r.Header.Get("If-None-Match") == tag {
		v.w.WriteHeader(http.StatusNotModified)
		return nil
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(body.Bytes()) // nobody is left to tell
	return nil
}

// waitingAt counts what the visitor could decide on a page, which itself reports a store that fails.
func (v *visit) waitingAt(path string) int {
	switch path {
	case "/approvals":
		pending, _ := v.Approvals.List(v.ctx, store.ApprovalFilter{Status: store.ApprovalPending, Limit: 99})
		return len(pending)
	case "/requests":
		pending, _ := v.visibleRequests(store.ApprovalPending)
		return len(slices.DeleteFunc(pending, func(r store.InstallRequest) bool { return v.admin.CheckApprover(r, v.role) != nil }))
	}
	return 0
}

func (v *visit) fail(cause error) {
	status := statusOf(cause)
	name, title, page := "problem", "That did not work", any(cause)
	if status == http.StatusUnauthorized || status == http.StatusTooManyRequests {
		form := loginForm{Next: landing(v.path()), Resumable: true}
		if !errors.Is(cause, errSignedOut) {
			form = loginForm{Problem: cause.Error(), Next: v.r.PostFormValue("next")}
		}
		name, title, page = "login", "Sign in", form
	}
	if status == http.StatusMisdirectedRequest { // a stranger's page learns nothing, not even the config's name
		http.Error(v.w, cause.Error(), http.StatusForbidden)
	} else if err := v.render(status, name, title, page); err != nil {
		http.Error(v.w, cause.Error(), status)
	}
}

func (v *visit) redirect(path string) error {
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return nil
}

func (v *visit) asset() error {
	name := "assets/" + v.r.PathValue("file")
	data, err := files.ReadFile(name)
	if err != nil {
		http.NotFound(v.w, v.r)
		return nil
	}
	v.w.Header().Set("Cache-Control", "no-cache")
	v.w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(data)))
	http.ServeContent(v.w, v.r, name, time.Time{}, bytes.NewReader(data))
	return nil
}

func (v *visit) query(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }

// matches reports whether any of the names contains what a person looks for.
func matches(query string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(query)) })
}

// A pager says which part of a list is shown, and links to its neighbours.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

func paginate[T any](v *visit, size int, all []T) ([]T, pager) {
	page, _ := strconv.Atoi(v.query("page"))
	page = max(1, min(page, (len(all)+size-1)/size))
	p := pager{First: (page-1)*size + 1, Last: min(page*size, len(all)), Total: len(all)}
	link := func(page int) string {
		query := v.r.URL.Query()
		query.Set("page", strconv.Itoa(page))
		return v.r.URL.Path + "?" + query.Encode()
	}
	if page > 1 {
		p.Previous = link(page - 1)
	}
	if p.Last < p.Total {
		p.Next = link(page + 1)
	}
	return all[p.First-1 : p.Last], p
}

package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/review"
	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

// An Admin changes the config that serve watches, in a person's name. All that
// it declares about a server is in one file, and it rewrites no other.
type Admin struct {
	Opener  *bridge.Opener
	Store   *store.Store
	Applied *home.Applied
	Actor   string
}

// A Change is what an Admin did to the config, or else what someone has to commit.
type Change struct {
	File    string   `json:"file"`            // in the config directory
	CUE     string   `json:"cue"`             // all of it; empty if the file goes
	Secrets []string `json:"secrets"`         // the new ones, which need "secret set" unless Written
	Written bool     `json:"written"`         // false where the config is read-only
	Applied bool     `json:"applied"`         // false while serve holds changes back
	Notes   []string `json:"notes,omitempty"` // what else to know
}

// Catalog can search and describe servers, without loading the config.
func (a Admin) Catalog() *Editor { return &Editor{Config: &a.Applied.Config, home: a.Opener.Home} }

// An amendment is a new version of the console's file for one server.
type amendment struct {
	*fragment.Draft
	admin         Admin
	editor        *Editor
	agent, server string
	file          string
	before, after []byte       // nil for no file
	result        *load.Result // the config with after, once checked
}

// amend starts from the file as it is. Nobody else amends until release.
func (a Admin) amend(ctx context.Context, agent, server string) (_ *amendment, release func(), err error) {
	lock, err := a.Store.Lock(ctx, "console/config")
	if err != nil {
		return nil, nil, err
	}
	m := &amendment{admin: a, agent: agent, server: server}
	if m.editor, err = a.editorFor(ctx, agent); err == nil {
		err = m.resume()
	}
	if err != nil {
		lock.Release()
		return nil, nil, err
	}
	return m, lock.Release, nil
}

func (a Admin) editorFor(ctx context.Context, agent string) (*Editor, error) {
	editor, err := OpenEditor(ctx, load.Options{Dir: a.Applied.ConfigDir, Tags: a.Applied.Tags}, a.Opener.Home)
	if err != nil {
		return nil, fmt.Errorf("the config has to be mended first:\n%w", err)
	}
	if _, declared := editor.Config.Agents[agent]; !declared {
		return nil, fmt.Errorf("the config has no agent %q%s", agent, text.DidYouMean(agent, slices.Collect(maps.Keys(editor.Config.Agents))))
	}
	return editor, nil
}

func (m *amendment) resume() error {
	if err := checkName("a server", m.server); err != nil {
		return err
	}
	m.Draft = m.editor.NewDraft()
	// Dashes only, as CUE skips a file that ends in _test or _tool.
	m.file = fragment.Free("console-"+fragment.Name(m.server, "-"), "-", func(name string) bool {
		path := filepath.Join(m.editor.Dir, name+".cue")
		_, absent := os.Lstat(path)
		m.before, _ = os.ReadFile(path) // one that cannot be read is not ours
		return absent == nil && !fragment.Unedited(m.before)
	}) + ".cue"
	if m.before == nil {
		return nil
	}
	return m.Resume(m.before)
}

// check makes sure that the config validates and passes its tests with the draft.
func (m *amendment) check(ctx context.Context) (err error) {
	m.DropUnusedSecrets()
	if len(m.Values) > 0 && len(m.Base.Recipients) == 0 {
		identity, err := m.editor.home.EnsureIdentity()
		if err != nil {
			return err
		}
		m.Config.Recipients = map[string]string{"host": identity.Recipient().String()}
	}
	if m.after = nil; len(m.Config.Servers)+len(m.Config.Agents)+len(m.Config.Recipients) > 0 {
		source, err := fragment.Render(m.editor.pkg, "What has been set up for "+m.server+".", &m.Config)
		if err != nil {
			return err
		}
		m.after = fragment.Stamp(source)
	}
	options := m.editor.load
	options.Overlay = map[string][]byte{m.file: m.after}
	if m.result, err = load.Load(ctx, options); err != nil {
		return fmt.Errorf("nothing was written, as the config would not be valid:\n%w", err)
	}
	if err := review.RequireTests(m.result); err != nil {
		return fmt.Errorf("nothing was written, as with this change %w", err)
	}
	return nil
}

// notOurs names the lines of a field that outlasts the amendment.
func (m *amendment) notOurs(what string, path ...string) error {
	return fmt.Errorf("%s is declared in a file that a person wrote, which the console leaves alone; delete %s at %s", what, load.Path(path), m.result.Position(path...))
}

// save writes a checked amendment and waits for the watcher. It is nil if the config is the same without it.
func (m *amendment) save(ctx context.Context, reason string) (*Change, error) {
	if reflect.DeepEqual(m.result.Config, m.Base) {
		return nil, nil
	}
	change := &Change{File: m.file, CUE: string(m.after), Secrets: slices.Sorted(maps.Keys(m.Values))}
	if !m.Base.Console.WritesConfig() || !m.admin.Applied.Config.Console.WritesConfig() {
		return change, nil
	}
	h := m.editor.home
	revision := readStanding(h).Revision
	if err := m.write(); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return change, nil
	} else if err != nil {
		return nil, err
	}
	change.Written = true
	if err := m.admin.audit(home.AuditRecord{Event: "config_written", Agent: m.agent, Server: m.server, ID: m.file, Reason: reason}); err != nil {
		return nil, fmt.Errorf("%s was written, but the audit log cannot be: %w", m.file, err)
	}
	change.Applied = m.admin.Applied.Runs(m.agent) && awaitApply(ctx, h, revision)
	return change, nil
}

// write gives a new value a new secret, so the one replacement of the file switches everything over.
func (m *amendment) write() (err error) {
	var unused []string // the secrets whose files go
	defer func() {
		for _, name := range unused {
			_ = os.Remove(secrets.Path(m.editor.Dir, name)) // nothing refers to it
		}
	}()
	for name, value := range m.Values {
		sealed, err := secrets.Seal(m.result.Config, name, value)
		if err == nil {
			err = createWhole(secrets.Path(m.editor.Dir, name), sealed)
		}
		if err != nil {
			return err
		}
		unused = append(unused, name)
	}
	path := filepath.Join(m.editor.Dir, m.file)
	switch now, _ := os.ReadFile(path); {
	case !slices.Equal(now, m.before):
		err = fmt.Errorf("nothing was written, as %s has changed in the meantime; try again", m.file)
	case m.after == nil:
		err = os.Remove(path)
	default:
		err = home.Replace(home.File{Path: path, Data: m.after, Mode: 0o644})
	}
	if err == nil {
		unused = slices.DeleteFunc(slices.Collect(maps.Keys(m.Base.Secrets)), func(name string) bool {
			_, kept := m.result.Config.Secrets[name]
			return kept || !secrets.IsCommitted(m.Base.Secrets[name])
		})
	}
	return err
}

// awaitApply reports whether serve soon moves on from a revision.
func awaitApply(ctx context.Context, h *home.Home, revision string) bool {
	for limit := time.Now().Add(20 * time.Second); ctx.Err() == nil && time.Now().Before(limit); time.Sleep(20 * time.Millisecond) {
		if standing := readStanding(h); standing.Revision != revision || standing.Held != nil {
			return standing.Held == nil
		}
	}
	return false
}

func (a Admin) audit(record home.AuditRecord) error {
	record.Actor = a.Actor
	return a.Opener.Audit.Record(record)
}

// editAgent changes what the file says about the agent.
func (m *amendment) editAgent(edit func(*schema.Agent)) {
	agent := m.Config.Agents[m.agent]
	if agent.Servers == nil {
		agent.Servers = map[string]schema.Grant{}
	}
	if agent.Subscriptions == nil {
		agent.Subscriptions = map[string]schema.Subscription{}
	}
	edit(&agent)
	if m.Config.Agents[m.agent] = agent; len(agent.Servers)+len(agent.Subscriptions) == 0 {
		delete(m.Config.Agents, m.agent)
	}
}

package gate

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A catalog is one full listing of a server's tools. A nil catalog is empty.
type catalog struct {
	raw    []byte
	tools  []*tool // in the server's order
	byName map[string]*tool
}

type tool struct {
	name       string
	definition []byte
	hints      policy.Hints
	repeated   bool // the server lists the name twice, differently

	digestOnce sync.Once
	digest     string
}

func newCatalog(definitions []byte) *catalog {
	c := &catalog{raw: definitions, byName: map[string]*tool{}}
	for definition := range rawjson.Elements(definitions) {
		t := &tool{name: rawjson.GetText(definition, "name"), definition: definition, hints: lockfile.HintsOf(definition)}
		switch first := c.byName[t.name]; {
		case t.name == "":
		case first == nil:
			c.tools, c.byName[t.name] = append(c.tools, t), t
		case !bytes.Equal(first.definition, definition):
			// Either could be the one that runs, so the graver hints hold.
			first.repeated = true
			first.hints.ReadOnly = first.hints.ReadOnly && t.hints.ReadOnly
			first.hints.Destructive = first.hints.Destructive || t.hints.Destructive
		}
	}
	return c
}

func (c *catalog) find(name string) *tool {
	if c == nil {
		return nil
	}
	return c.byName[name]
}

// lookalike returns the listed tool that a lenient server could take an unlisted name for.
func (c *catalog) lookalike(name string) string {
	if c == nil || c.byName[name] != nil {
		return ""
	}
	name = strings.TrimSpace(name)
	for _, t := range c.tools {
		if strings.EqualFold(t.name, name) {
			return t.name
		}
	}
	return ""
}

func (c *catalog) pins() lockfile.Tools {
	pins := make(lockfile.Tools, len(c.tools))
	for _, t := range c.tools {
		pins[t.name] = t.pin()
	}
	return pins
}

// pin has no digest, and so matches no lock, for a tool without one clear definition.
func (t *tool) pin() lockfile.Tool {
	if t == nil {
		return lockfile.Tool{}
	}
	if !t.repeated {
		t.digestOnce.Do(func() { t.digest, _ = lockfile.Digest(t.definition) })
	}
	return lockfile.Tool{Annotations: t.hints, Digest: t.digest}
}

// catalogLifetime bounds how long a change goes unseen when a server does not announce it.
const catalogLifetime = 30 * time.Second

// A catalogCache keeps the latest listing until the server's tools may have changed.
type catalogCache struct {
	mu      sync.Mutex
	latest  *catalog
	current bool
	stored  time.Time
	changes int // counts calls of forget, to tell a listing that one overtook
	listing bool
	waiting []waiter
}

// A waiter needs a listing that was asked for after the changes that came before it.
type waiter struct {
	version int
	then    func(*catalog, error)
}

// having returns the catalog if it is current and has the tool. While calls
// wait for a listing it returns nil, so that none is overtaken.
func (cache *catalogCache) having(name string) *catalog {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if !cache.current || cache.listing || time.Since(cache.stored) > catalogLifetime || cache.latest.find(name) == nil {
		return nil
	}
	return cache.latest
}

func (cache *catalogCache) forget() {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	cache.current = false
	cache.changes++
}

func (cache *catalogCache) version() int {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	return cache.changes
}

// store keeps a listing that was asked for at that version, and reports whether it is news.
func (cache *catalogCache) store(definitions []byte, version int) (listed *catalog, news bool) {
	cache.mu.Lock()
	listed = cache.latest
	cache.mu.Unlock()
	if news = listed == nil || !bytes.Equal(listed.raw, definitions); news {
		listed = newCatalog(definitions)
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	cache.latest, cache.current, cache.stored = listed, version == cache.changes, time.Now()
	return listed, news
}

// wait queues a function for the next listing, and reports whether the caller must make that listing.
func (cache *catalogCache) wait(then func(*catalog, error)) (mustList bool) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	mustList = !cache.listing
	cache.listing, cache.waiting = true, append(cache.waiting, waiter{cache.changes, then})
	return mustList
}

// takeWaiting returns those whom a listing of that version serves. Once nobody waits, the listing is over.
func (cache *catalogCache) takeWaiting(version int) (served []waiter, over bool) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	cache.listing = len(cache.waiting) > 0
	served, cache.waiting = cache.waiting, nil
	if later := slices.IndexFunc(served, func(w waiter) bool { return w.version > version }); later >= 0 {
		served, cache.waiting = served[:later], served[later:]
	}
	return served, !cache.listing
}

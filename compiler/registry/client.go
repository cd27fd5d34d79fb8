package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/reach"
)

const (
	// DefaultURL is the official registry.
	DefaultURL = "https://registry.modelcontextprotocol.io"
	// MaxSize bounds an answer or a file.
	MaxSize = 2 << 20

	cacheLife = 10 * time.Minute
	pageSize  = 100
)

var errNotFound = errors.New("not found")

// A Client reads one registry.
type Client struct {
	HTTP     *http.Client
	URL      string
	CacheDir string // for searches
}

// A Page is part of a search's results.
type Page struct {
	Entries []*Entry
	Next    string // the cursor of the rest; empty at the end
}

// Search lists the latest version of up to limit servers whose names contain
// query. A limit of 0 means all.
func (c Client) Search(ctx context.Context, query, cursor string, limit int) (Page, error) {
	if query = strings.TrimSpace(query); utf8.RuneCountInString(query) < 3 {
		return Page{}, errors.New("a query needs at least 3 characters of a server's name")
	}
	const mostPages = 200
	found, seen := Page{Next: cursor}, map[string]bool{}
	for !seen[found.Next] && len(seen) < mostPages {
		seen[found.Next] = true
		size := min(cmp.Or(max(limit-len(found.Entries), 0), pageSize), pageSize)
		parameters := url.Values{"search": {query}, "version": {"latest"}, "limit": {strconv.Itoa(size)}}
		if found.Next != "" {
			parameters.Set("cursor", found.Next)
		}
		var answer struct {
			Servers  []listing `json:"servers"`
			Metadata struct {
				NextCursor string `json:"nextCursor"`
			} `json:"metadata"`
		}
		if err := c.cached(ctx, c.endpoint("?"+parameters.Encode()), &answer); err != nil {
			return Page{}, fmt.Errorf("cannot search the registry: %w", err)
		}
		for _, listed := range answer.Servers {
			found.Entries = append(found.Entries, listed.entry())
		}
		if found.Next = answer.Metadata.NextCursor; found.Next == "" || limit > 0 && len(found.Entries) >= limit {
			return found, nil
		}
	}
	return Page{}, errors.New("the registry's pages do not end; try a longer query")
}

// IsName reports whether text has the form of a server's name in a registry.
func IsName(text string) bool {
	return regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9.-]*/[a-zA-Z0-9._-]+$`).MatchString(text)
}

// Get fetches one version of a server, or the latest, and never from the cache.
func (c Client) Get(ctx context.Context, name, version string) (*Entry, error) {
	version = cmp.Or(version, "latest")
	entry, err := Fetch(ctx, c.HTTP, c.endpoint("/"+url.PathEscape(name)+"/versions/"+url.PathEscape(version)+"?include_deleted=true"))
	switch {
	case errors.Is(err, errNotFound):
		return nil, fmt.Errorf(`the registry has no %s at version %s; find its name with "duduclaw search", or write ./ before a file's path`, name, version)
	case err != nil:
		return nil, err
	case entry.Name != name || version != "latest" && entry.Version != version:
		return nil, fmt.Errorf("asked for %s %s, the registry answered with %s %s", name, version, entry.Name, entry.Version)
	}
	return entry, nil
}

// Fetch reads the server.json or manifest at a URL.
func Fetch(ctx context.Context, client *http.Client, address string) (*Entry, error) {
	data, err := get(ctx, client, address)
	if err != nil {
		return nil, err
	}
	entry, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("the answer does not describe a server: %w", err)
	}
	return entry, nil
}

// ReadFile reads a server.json or manifest.
func ReadFile(path string) (*Entry, error) {
	data, err := schema.ReadFile(path, MaxSize)
	if err != nil {
		return nil, err
	}
	entry, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s does not describe a server: %w", path, err)
	}
	return entry, nil
}

func (c Client) endpoint(rest string) string {
	return strings.TrimSuffix(strings.TrimRight(c.URL, "/"), "/v0.1") + "/v0.1/servers" + rest
}

func (c Client) cached(ctx context.Context, address string, into any) error {
	path := filepath.Join(c.CacheDir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(address))))
	if isFresh(path) {
		if data, err := os.ReadFile(path); err == nil && decode(data, into) == nil {
			return nil
		}
	}
	data, err := get(ctx, c.HTTP, address)
	if err != nil {
		return err
	}
	if err := decode(data, into); err != nil {
		return fmt.Errorf("its answer is not a list of servers (%w); check registry.url", err)
	}
	// A cache that cannot be kept costs only time.
	old, _ := os.ReadDir(c.CacheDir)
	for _, file := range old {
		if stale := filepath.Join(c.CacheDir, file.Name()); !isFresh(stale) {
			_ = os.Remove(stale)
		}
	}
	_ = home.WriteFile(path, data)
	return nil
}

func isFresh(path string) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()).Abs() < cacheLife
}

// get names only the origin in its errors, as the rest of a URL may be secret.
func get(ctx context.Context, client *http.Client, address string) ([]byte, error) {
	parsed, err := reach.Parse(address)
	if err != nil {
		return nil, err
	}
	origin := reach.Origin(parsed)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		for failure := new(url.Error); errors.As(err, &failure); {
			err = failure.Err
		}
		return nil, fmt.Errorf("cannot reach %s: %w", origin, err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; status {
	case http.StatusOK:
		return readAll(response.Body, "the answer of "+origin)
	case http.StatusNotFound:
		return nil, fmt.Errorf("%s answered 404 %w; check the URL", origin, errNotFound)
	default:
		return nil, fmt.Errorf("%s answered %d %s; check the URL, or try again later", origin, status, http.StatusText(status))
	}
}

func readAll(r io.Reader, what string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", what, MaxSize>>20)
	}
	return data, err
}

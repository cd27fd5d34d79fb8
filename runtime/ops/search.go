package ops

import (
	"cmp"
	"context"
	"path/filepath"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/compiler/registry"
)

// A Listing is a server in a registry, or any other source of one.
type Listing struct {
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Version     string            `json:"version"`
	Repository  string            `json:"repository"`
	Options     []registry.Option `json:"options"`
	Problem     string            `json:"problem,omitzero"` // why no option can be installed
}

func listingOf(entry *registry.Entry) Listing {
	options := entry.Options()
	return Listing{entry.Name, entry.Description, entry.Version, entry.Repository.URL, options, entry.Problem(options)}
}

// SearchResults are a page of a search.
type SearchResults struct {
	Servers    []Listing `json:"servers"`
	NextCursor string    `json:"next_cursor,omitzero"`
}

// Search lists up to limit servers of the config's registry, from a cursor on. A limit of 0 means all.
func (e *Editor) Search(ctx context.Context, query, cursor string, limit int) (*SearchResults, error) {
	client, err := e.registry()
	if err != nil {
		return nil, err
	}
	page, err := client.Search(ctx, query, cursor, limit)
	if err != nil {
		return nil, err
	}
	results := &SearchResults{NextCursor: page.Next}
	for _, entry := range page.Entries {
		results.Servers = append(results.Servers, listingOf(entry))
	}
	return results, nil
}

func (e *Editor) registry() (registry.Client, error) {
	declared := e.Config.Registry
	address := cmp.Or(declared.URL, registry.DefaultURL)
	client, err := egress.NewClient(egress.Options{URL: address, AllowNetworks: declared.AllowNetworks, CAFile: declared.CAFile})
	if err != nil {
		return registry.Client{}, err
	}
	client.CheckRedirect = egress.StayOnOrigin
	retrying := egress.Retrying(client)
	retrying.CheckRedirect = egress.StayOnOrigin
	return registry.Client{HTTP: retrying, URL: address, CacheDir: filepath.Join(e.home.Dir(), "cache", "registry")}, nil
}

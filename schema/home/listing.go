package home

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"time"

	"duduclaw.dev/duduclaw/schema/lockfile"
)

// ReadListing returns the tools that a server last listed for an agent. They
// are for display: no verdict on a call rests on them.
func (h *Home) ReadListing(agent, server string) (lockfile.Tools, error) {
	listing, err := readFile[Pins](h.listingPath(agent, server))
	if err != nil {
		return nil, err
	}
	return listing.Tools, nil
}

// A SharedListing is what a server last listed for each of some agents.
type SharedListing struct {
	Tools  lockfile.Tools
	Agents []string
}

// ReadListings is ReadListing for many agents, most of which were given the same tools. It leaves out those that have none.
func (h *Home) ReadListings(agents []string, server string) (listings []*SharedListing) {
	byContent := map[string]*SharedListing{}
	for _, agent := range agents {
		path := h.listingPath(agent, server)
		data, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		shared := byContent[string(data)]
		if shared == nil {
			listing, err := Decode[Pins](path, data)
			if err != nil {
				continue
			}
			shared = &SharedListing{Tools: listing.Tools}
			byContent[string(data)], listings = shared, append(listings, shared)
		}
		shared.Agents = append(shared.Agents, agent)
	}
	return listings
}

// KeepListing stores what ReadListing returns, unless it is there already.
func (h *Home) KeepListing(agent, server string, tools lockfile.Tools) error {
	data, err := Encode(Pins{Version: FormatVersion, Tools: tools})
	if err != nil {
		return err
	}
	path := h.listingPath(agent, server)
	if kept, _ := os.ReadFile(path); bytes.Equal(kept, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
		return err
	}
	// It is not synced, which would cost more than the listing: one that a power cut damages is as good as none.
	draft := DraftPath(path + "." + rand.Text())
	if err = (File{Data: data, Mode: FileMode}).write(draft, os.O_EXCL, false); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // there may be none
		return err
	}
	return os.Chtimes(h.listingsDir(), time.Time{}, time.Now())
}

// LastListed is when any listing last changed. It is zero if none is kept.
func (h *Home) LastListed() time.Time {
	info, err := os.Stat(h.listingsDir())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (h *Home) listingsDir() string { return filepath.Join(h.dir, "listings") }

func (h *Home) listingPath(agent, server string) string {
	return filepath.Join(h.listingsDir(), agent, server+".json")
}

package plan

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"duduclaw.dev/duduclaw/schema/home"
)

// planPins plans a file of pinned tools for each server that the lock binds. A
// server that the lock does not know gets an empty one, which blocks all its tools.
func (p *planner) planPins() error {
	if p.Config == nil {
		return nil // a repair has no lock file to write them from
	}
	files := make(map[string][]byte)
	if p.Lock != nil {
		p.next.Pins = make(map[string]string)
		for name, server := range p.next.Config.Servers {
			if !server.Pinned() {
				continue
			}
			data, err := home.Encode(home.Pins{Version: home.FormatVersion, Tools: p.Lock.Servers[name]})
			if err != nil {
				return err
			}
			p.next.Pins[name] = digest(data)
			files[p.Home.PinsPath(p.next.Pins[name])] = data
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := p.prepare(path, files[path], home.FileMode); err != nil {
			return err
		}
	}
	dir := filepath.Dir(p.Home.PinsPath(""))
	present, err := readDir(dir)
	for _, entry := range present {
		if path := filepath.Join(dir, entry.Name()); files[path] == nil && filepath.Ext(path) == ".json" {
			if err := p.remove(&p.leftovers, path); err != nil {
				return err
			}
		}
	}
	return err
}

// remove plans, in that stage, the removal of a file if it exists.
func (p *planner) remove(stage *[]write, path string) error {
	found, err := observe(path)
	if err == nil && found.exists() {
		*stage = append(*stage, write{observed: found})
		p.plan.Files = append(p.plan.Files, FileChange{Action: Remove, Path: path})
	}
	return err
}

func readDir(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

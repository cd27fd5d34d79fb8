package lockfile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// Version is the version of the lock file's format.
const Version = 1

// Encode gives the bytes of the file: sorted, with a field to a line.
func (f *File) Encode() ([]byte, error) {
	data, err := json.Marshal(f, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// Decode reads a lock file. One that cannot be read is an error and never an
// empty lock, or no lock.
func Decode(data []byte) (*File, error) {
	const fix = `restore it from git, or delete it and run "duduclaw lock"`
	var version int
	if json.Unmarshal(rawjson.Get(data, "version"), &version) == nil && version > Version {
		return nil, fmt.Errorf("the lock file has format version %d, and this duduclaw reads up to %d; upgrade duduclaw", version, Version)
	}
	file := new(File)
	switch err := json.Unmarshal(data, file, json.RejectUnknownMembers(true)); {
	case err != nil && bytes.Contains(data, []byte("\n<<<<<<< ")):
		return nil, errors.New(`the lock file has a merge conflict; keep either side and run "duduclaw lock"`)
	case err != nil:
		return nil, fmt.Errorf("the lock file is damaged (%w); %s", err, fix)
	case version < 1:
		return nil, errors.New("the lock file has no version; " + fix)
	}
	return file, nil
}

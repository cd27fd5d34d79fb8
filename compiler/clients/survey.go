package clients

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Survey says what a merge would find in the file at path, and leaves it as it is. A missing file is blank.
func (c Client) Survey(path string, wanted Wanted) (Merged, error) {
	var data []byte
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err == nil && (!info.Mode().IsRegular() || info.Size() > MaxFileSize):
		err = fmt.Errorf("it is not a regular file of up to %d MiB", MaxFileSize>>20)
	case err == nil:
		data, err = os.ReadFile(path)
	}
	var merged Merged
	if err == nil {
		merged, err = c.Merge(data, wanted)
	}
	if err != nil {
		return merged, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return merged, nil
}

// UserPath is the client's file for all of this user's projects, or "" if that is not known.
func (c Client) UserPath() string {
	dir, err := os.UserHomeDir()
	if err != nil || c.UserFile == "" {
		return ""
	}
	return filepath.Join(dir, c.UserFile)
}

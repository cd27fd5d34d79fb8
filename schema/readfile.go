package schema

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile is os.ReadFile for a file that a user names, which may be huge or
// never end. It refuses one of more than limit bytes, a whole number of MiB.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() <= limit {
		if data, err := io.ReadAll(io.LimitReader(file, limit+1)); int64(len(data)) <= limit {
			return data, err
		}
	}
	return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("it is over the limit of %d MiB; check that it is the right file", limit>>20)}
}

// ReadText is ReadFile for text, which it gives as DecodeText does.
func ReadText(path string, limit int64) ([]byte, error) {
	data, err := ReadFile(path, limit)
	if err != nil {
		return nil, err
	}
	return DecodeText(data)
}

// DecodeText drops a byte order mark, and gives UTF-8 for the UTF-16 that one announces.
func DecodeText(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

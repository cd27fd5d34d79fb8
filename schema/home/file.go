package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"filippo.io/age"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2/maybe"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// The modes of everything in a home.
const (
	DirMode  = 0o700
	FileMode = 0o600
)

// FormatVersion is the version of the home's file formats.
const FormatVersion = 1

// Why a file of the home cannot be used.
var (
	ErrDamaged       = errors.New(`is damaged; run "duduclaw apply" to write it again`)
	ErrOtherIdentity = errors.New("was sealed with another identity.key")
	ErrNewer         = errors.New("upgrade duduclaw")
)

// WriteFile replaces a file in a home atomically, making its directory if need be.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
		return err
	}
	return maybe.WriteFile(path, data, FileMode)
}

// WithRemedy adds what to do, if err is a disk's refusal of a file.
func WithRemedy(err error) error {
	switch _, ofFile := errors.AsType[*fs.PathError](err); {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; free some space on that disk", err)
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; mount that disk for writing", err)
	case ofFile && errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; check the owner and mode of that file and of its directory", err)
	}
	return err
}

// SameVersion reports whether a file was neither replaced nor changed between two looks at it.
func SameVersion(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}

// Encode gives the bytes of a home's JSON file. Equal values give equal bytes.
func Encode(value any) ([]byte, error) {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// Decode reads the bytes of a home's JSON file. It is strict: a field that this
// release does not know might be a restriction.
func Decode[T any](path string, data []byte) (*T, error) {
	var version int
	if json.Unmarshal(rawjson.Get(data, "version"), &version) == nil && version > FormatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this duduclaw reads up to %d; %w", path, version, FormatVersion, ErrNewer)
	}
	value := new(T)
	// The decoder's message may quote the file, and a sealed file holds secrets.
	if version < 1 || json.Unmarshal(data, value, json.RejectUnknownMembers(true)) != nil {
		return nil, fmt.Errorf("%s %w", path, ErrDamaged)
	}
	return value, nil
}

func readFile[T any](path string) (*T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode[T](path, data)
}

func readSealed[T any](h *Home, path string) (*T, error) {
	sealed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, err := h.UnsealFile(path, sealed)
	if err != nil {
		return nil, err
	}
	return Decode[T](path, data)
}

// UnsealFile is Unseal for the bytes of a file that apply writes, which its errors name.
func (h *Home) UnsealFile(path string, sealed []byte) ([]byte, error) {
	if _, err := h.Identity(); err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	data, err := h.Unseal(sealed)
	if _, foreign := errors.AsType[*age.NoIdentityMatchError](err); foreign {
		return nil, fmt.Errorf("%s %w; restore the right one from a backup, or move the home aside to start afresh", path, ErrOtherIdentity)
	} else if err != nil {
		return nil, fmt.Errorf("%s %w", path, ErrDamaged)
	}
	return data, nil
}

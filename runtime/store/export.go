package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"filippo.io/age"

	"duduclaw.dev/duduclaw/schema/home"
)

// Export writes all that the store holds at one moment, and returns the number
// of rows. An export is a SQLite database sealed to the home's identity, so an
// old one is brought up to date by the same migrations as any store.
func (s *Store) Export(ctx context.Context, w io.Writer) (rows int, err error) {
	identity, err := s.home.Identity()
	if err != nil {
		return 0, err
	}
	err = s.withScratch(func(scratch *Store) error {
		if rows, err = scratch.fillFrom(ctx, s); err != nil {
			return err
		}
		if err := scratch.Close(); err != nil { // which empties the write-ahead log into the file
			return err
		}
		file, err := os.Open(scratch.home.StatePath())
		if err != nil {
			return err
		}
		defer file.Close()
		sealed, err := age.Encrypt(w, identity.Recipient())
		if err != nil {
			return err
		}
		if _, err := io.Copy(sealed, file); err != nil {
			return err
		}
		return sealed.Close()
	})
	return rows, err
}

// Import fills an empty store from an export, wholly or not at all.
func (s *Store) Import(ctx context.Context, r io.Reader) (rows int, err error) {
	identity, err := s.home.Identity()
	if err != nil {
		return 0, err
	}
	err = s.withScratch(func(scratch *Store) error {
		if err := unsealExport(r, identity, scratch.home.StatePath()); err != nil {
			return err
		}
		rows, err = s.fillFrom(ctx, scratch)
		return err
	})
	return rows, err
}

// withScratch lends a store that is as private as the home, and then deletes it.
func (s *Store) withScratch(work func(scratch *Store) error) error {
	dir, err := os.MkdirTemp(s.home.Dir(), "transfer-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	h, err := home.Locate(dir)
	if err != nil {
		return err
	}
	scratch := At(h, "")
	defer scratch.Close()
	return work(scratch)
}

func unsealExport(r io.Reader, identity age.Identity, path string) error {
	const magic = "SQLite format 3\x00"
	errNoExport := errors.New(`it is damaged, or was not written by "duduclaw state export"`)
	unsealed, err := age.Decrypt(r, identity)
	if _, foreign := errors.AsType[*age.NoIdentityMatchError](err); foreign {
		return fmt.Errorf("it %w; start from an empty home with a copy of the exporting host's in it", home.ErrOtherIdentity)
	} else if err != nil {
		return errNoExport
	}
	database := bufio.NewReader(unsealed)
	if start, _ := database.Peek(len(magic)); string(start) != magic {
		return errNoExport
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, home.FileMode)
	if err != nil {
		return err
	}
	_, err = database.WriteTo(file)
	if _, ofFile := errors.AsType[*fs.PathError](err); err != nil && !ofFile {
		err = errNoExport
	}
	return errors.Join(err, file.Close())
}

// Package secrets gets the values of declared secrets, and keeps the committed
// ones: the age files in a config's secrets directory.
package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"filippo.io/age"
	"filippo.io/age/armor"

	"duduclaw.dev/duduclaw/schema"
)

// MaxSize is the most bytes that a secret's value may have.
const MaxSize = 1 << 20

// Path is the committed file of a secret.
func Path(configDir, name string) string { return filepath.Join(configDir, "secrets", name+".age") }

// ReadSealed reads the committed file of a secret.
func ReadSealed(path string) ([]byte, error) {
	return schema.ReadFile(path, 4*MaxSize) // with room for armor and recipients
}

// Source says where a secret's value comes from: "age", "env", "file", "command" or "template".
func Source(secret schema.Secret) string {
	switch {
	case secret.Env != "":
		return "env"
	case secret.File != "":
		return "file"
	case len(secret.Command) > 0:
		return "command"
	case secret.Template != "":
		return "template"
	default:
		return "age"
	}
}

// IsCommitted reports whether a secret's value is in the config's secrets directory.
func IsCommitted(secret schema.Secret) bool { return Source(secret) == "age" }

// Files lists the files that a config's secrets are read from.
func Files(configDir string, config *schema.Config) []string {
	var files []string
	for name, secret := range config.Secrets {
		if IsCommitted(secret) {
			files = append(files, Path(configDir, name))
		} else if secret.File != "" {
			files = append(files, secret.File)
		}
	}
	return files
}

// ReadValue reads a value as a file, a pipe or a program gives it, dropping one final newline.
func ReadValue(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+int64(len("\r\n"))+1))
	if err != nil {
		return "", err
	}
	value := strings.TrimPrefix(string(data), "\uFEFF")
	if line, ok := strings.CutSuffix(value, "\n"); ok {
		value = strings.TrimSuffix(line, "\r")
	}
	if len(data)-len("\r\n") > MaxSize {
		value = string(data) // cut short, so it must not pass for whole
	}
	return value, checkValue(value)
}

func checkValue(value string) error {
	switch {
	case value == "":
		return errors.New("the value is empty")
	case len(value) > MaxSize:
		return errors.New("the value is over the limit of 1 MiB")
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return errors.New("the value is not UTF-8 text; save it as UTF-8, or encode binary data as base64")
	default:
		return nil
	}
}

// Seal gives the content of a secret's file. It is armored, which the line-end
// conversions of git cannot harm.
func Seal(config *schema.Config, name, value string) ([]byte, error) {
	if err := checkValue(value); err != nil {
		return nil, fmt.Errorf("secret %s: %w", name, err)
	}
	readers, err := readersOf(config, name)
	if err != nil {
		return nil, err
	}
	var sealed bytes.Buffer
	armored := armor.NewWriter(&sealed)
	w, err := age.Encrypt(armored, append(readers.recipients(), readers)...)
	if err != nil {
		return nil, fmt.Errorf("secret %s: %w", name, err)
	}
	// Reading drops one final newline, as a file made with `echo | age` has one too many.
	if strings.HasSuffix(value, "\n") {
		value += "\n"
	}
	_, err = io.WriteString(w, value)
	if err := errors.Join(err, w.Close(), armored.Close()); err != nil {
		return nil, err
	}
	return sealed.Bytes(), nil
}

// unarmored reads an age file in either of its forms.
func unarmored(sealed []byte) io.Reader {
	if bytes.HasPrefix(bytes.TrimSpace(sealed), []byte(armor.Header)) {
		return armor.NewReader(bytes.NewReader(trimLines(sealed)))
	}
	return bytes.NewReader(sealed)
}

// trimLines drops the white space that pasting leaves around the lines of a key or of armor.
func trimLines(text []byte) (trimmed []byte) {
	for line := range bytes.Lines(bytes.TrimSpace(text)) {
		trimmed = append(append(trimmed, bytes.TrimSpace(line)...), '\n')
	}
	return trimmed
}

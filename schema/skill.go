package schema

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Skill is a Markdown file that agents can read.
type Skill struct {
	File        string `json:"file"`
	Description string `json:"description,omitzero"`
}

// Read returns the skill's text as its file has it now.
func (s Skill) Read() (string, error) {
	const limit = 256 << 10
	info, err := os.Stat(s.File)
	if err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > limit {
		return "", fmt.Errorf("%s must be a text file of at most %d KiB", s.File, limit>>10)
	}
	file, err := os.Open(s.File)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	_, err = io.Copy(&text, transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	return text.String(), err
}

package fragment

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"cuelang.org/go/cue/cuecontext"
	"github.com/go-json-experiment/json"
)

// Stamp heads a rendered file with a line by which Unedited knows it again.
func Stamp(source []byte) []byte {
	sum := sha256.Sum256(source)
	return fmt.Appendf(nil, "// The console keeps this file, until anyone else edits it. (%x)\n%s", sum[:8], source)
}

// Unedited reports whether a file is as Stamp left it, whatever git did to its line endings.
func Unedited(file []byte) bool {
	file = bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n"))
	_, source, _ := bytes.Cut(file, []byte("\n"))
	return bytes.Equal(Stamp(source), file)
}

// Resume takes what a rendered file declares into the draft.
func (d *Draft) Resume(source []byte) error {
	data, err := cuecontext.New().CompileBytes(source).MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(data, &d.Config)
}

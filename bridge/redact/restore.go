package redact

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"duduclaw.dev/duduclaw/schema/policy"
)

const (
	markerWord   = "REDACT"
	markerPrefix = "<" + markerWord + ":"
	// anyMarker also matches one that a model has escaped for a page or a URL, or has written without its brackets.
	anyMarker = `<?` + markerWord + `(?::|%3[Aa])[A-Z0-9_]+(?::|%3[Aa])[0-9a-f]{32}>?`
)

// Restore puts the originals back into the params of a call to a tool, written
// server.tool; changed is false if they hold no marker. A marker that the tool
// may not get back is an error: passed on, it would overwrite real data.
func (r *Redactor) Restore(tool string, params []byte) (restored []byte, changed bool, err error) {
	if !bytes.Contains(params, []byte(markerWord)) && !bytes.Contains(params, []byte(`\u00`)) {
		return params, false, nil
	}
	var refusal error
	restored, changed, err = rewriteJSON(params, func(_ []string, text string, _ bool) (string, bool) {
		if !strings.Contains(text, markerWord) {
			return "", false
		}
		replaced := r.markers.ReplaceAllStringFunc(text, func(marker string) (original string) {
			if refusal == nil {
				original, refusal = r.original(tool, marker)
			}
			return original
		})
		return replaced, replaced != text
	})
	return restored, changed, cmp.Or(err, refusal)
}

func (r *Redactor) original(tool, marker string) (string, error) {
	if strings.HasPrefix(marker, markerPrefix+secretCategory+":") {
		return "", errors.New("the arguments hold the marker of a secret, which is never restored")
	}
	if !r.restores(tool) {
		return "", errors.New("the arguments hold a redaction marker, and this tool does not get originals back")
	}
	if !strings.HasPrefix(marker, markerPrefix) || !strings.HasSuffix(marker, ">") {
		return "", errors.New("the arguments hold a redaction marker that was altered; write it exactly as it was given, from < to >")
	}
	ctx, cancel := context.WithTimeout(context.Background(), vaultTimeout)
	defer cancel()
	original, ok, err := r.options.Vault.Original(ctx, r.options.Agent, marker)
	if err != nil {
		return "", fmt.Errorf("the original of a redaction marker cannot be read: %w", err)
	}
	if !ok {
		return "", fmt.Errorf("the marker %s is unknown or has expired; read the value again", marker)
	}
	return original, nil
}

func (r *Redactor) restores(tool string) bool {
	for pattern := range r.options.Declared.Restore {
		if policy.Match(policy.CanonicalTool(pattern), tool) {
			return true
		}
	}
	return false
}

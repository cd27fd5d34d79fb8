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

const markerPrefix = "<REDACT:"

// Restore puts the originals back into the params of a call to a tool, written
// server.tool; changed is false if they hold no marker. A marker that the tool
// may not get back is an error: passed on, it would overwrite real data.
func (r *Redactor) Restore(tool string, params []byte) (restored []byte, changed bool, err error) {
	if !bytes.Contains(params, []byte("REDACT:")) && !bytes.Contains(params, []byte(`\u00`)) {
		return params, false, nil
	}
	var refusal error
	restored, changed, err = rewriteJSON(params, func(_ []string, text string, _ bool) (string, bool) {
		replaced, found := replaceMarkers(text, func(marker string) (original string) {
			if refusal == nil {
				original, refusal = r.original(tool, marker)
			}
			return original
		})
		return replaced, found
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

func replaceMarkers(text string, replace func(marker string) string) (replaced string, found bool) {
	var out strings.Builder
	for {
		i := strings.Index(text, markerPrefix)
		if i < 0 {
			out.WriteString(text)
			return out.String(), found
		}
		out.WriteString(text[:i])
		length := markerLength(text[i:])
		if length == 0 {
			length = len(markerPrefix)
			out.WriteString(markerPrefix)
		} else {
			found = true
			out.WriteString(replace(text[i : i+length]))
		}
		text = text[i+length:]
	}
}

// markerLength is the length of the marker that text starts with, or 0.
func markerLength(text string) int {
	rest := strings.TrimLeft(text[len(markerPrefix):], "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
	hash, ok := strings.CutPrefix(rest, ":")
	rest = strings.TrimLeft(hash, "0123456789abcdef")
	if !ok || len(hash)-len(rest) != 32 || !strings.HasPrefix(rest, ">") {
		return 0
	}
	return len(text) - len(rest) + 1
}

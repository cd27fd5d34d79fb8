package redact

import (
	"cmp"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/bridge/wire"
)

// secretCategory marks a secret. Its original is never kept.
const secretCategory = "SECRET"

// maxNesting is how many layers of escapes are looked through. Tools often
// return JSON as text, and sometimes JSON within that.
const maxNesting = 3

// A pass is the redaction of one message.
type pass struct {
	*Redactor
	detectors []detector
	originals map[string]string // by marker, if any tool may get them back
}

// A match is a stretch of text to hide.
type match struct {
	start, end int
	category   string
	original   string
}

func (p *pass) visit(path []string, text string, isName bool) (string, bool) {
	if isOpaque(path) {
		return "", false
	}
	detectors := p.detectors
	if isProtocol(path, isName) {
		detectors = nil
	}
	matches := p.find(text, detectors, maxNesting)
	if len(matches) == 0 {
		return "", false
	}
	var redacted strings.Builder
	const usualMarker = 40
	redacted.Grow(len(text) + len(matches)*usualMarker)
	copied := 0
	for _, m := range merge(text, matches) {
		marker := p.marker(m.category, m.original)
		if m.category != secretCategory && len(p.options.Declared.Restore) > 0 {
			if p.originals == nil {
				p.originals = map[string]string{}
			}
			p.originals[marker] = m.original
		}
		redacted.WriteString(text[copied:m.start])
		redacted.WriteString(marker)
		copied = m.end
	}
	redacted.WriteString(text[copied:])
	return redacted.String(), true
}

// isOpaque reports whether the client must get a value exactly, to match it or send it back.
func isOpaque(path []string) bool {
	switch len(path) {
	case 0:
		return true
	case 1:
		return path[0] == "id" || path[0] == "jsonrpc" || path[0] == "method"
	case 2:
		name := path[1]
		return name == "requestState" || name == "nextCursor" || name == "cursor" || name == wire.MetaProgressToken ||
			path[0] == "error" && name == "code"
	default:
		return path[1] == wire.Meta && (path[2] == wire.MetaSubscriptionID || path[2] == wire.MetaProgressToken)
	}
}

// isProtocol reports whether a text is MCP's own or is binary data, which a
// declared pattern or keyword would only break.
func isProtocol(path []string, isName bool) bool {
	if len(path) > 1 && path[1] == "data" || slices.Contains(path, "structuredContent") { // which a task's result has further down
		return false
	}
	switch path[len(path)-1] {
	case "type", "mimeType", "role", "resultType", "cacheScope", "ttlMs", "method", "mode", "level", "progress", "total", "taskId", "status", "data", "blob",
		"size", "audience", "priority", "lastModified", "maxTokens", "temperature", "ttl", "pollInterval", "pollIntervalMs", "createdAt", "lastUpdatedAt":
		return true
	default:
		return isName
	}
}

func (p *pass) find(text string, detectors []detector, layers int) []match {
	var inner []match
	if layers > 1 && strings.Contains(text, `\`) {
		if plain := unescape(text); len(plain) < len(text) {
			inner = locateEscaped(text, p.find(plain, detectors, layers-1))
		}
	}
	matches := p.secrets.find(text)
	for _, detector := range detectors {
		matches = detector.appendMatches(matches, text)
	}
	if len(inner) == 0 {
		return matches
	}
	// In `\nann@example.com` or `\u003cann@example.com`, the first letter belongs to the escape and not to the address.
	starts := make(map[int]int, len(inner)) // by end
	for _, m := range inner {
		starts[m.end] = m.start
	}
	return append(inner, slices.DeleteFunc(matches, func(m match) bool {
		if m.category == secretCategory || m.start == 0 || text[m.start-1] != '\\' {
			return false
		}
		_, width := readEscape(text[m.start-1:])
		return starts[m.end] == m.start-1+width
	})...)
}

// merge joins matches that overlap, so that no part of either shows. Whatever
// touches a secret is a secret.
func merge(text string, matches []match) []match {
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	merged := matches[:1]
	for _, m := range matches[1:] {
		last := &merged[len(merged)-1]
		if m.start >= last.end {
			merged = append(merged, m)
			continue
		}
		if m.end > last.end {
			last.end, last.original = m.end, text[last.start:m.end]
		}
		if m.category == secretCategory {
			last.category = secretCategory
		}
	}
	return merged
}

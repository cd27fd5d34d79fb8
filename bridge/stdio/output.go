package stdio

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

const (
	maxLoggedLine = 2000
	maxQuotedLine = 300
	linesQuoted   = 5
)

// childOutput takes what a server prints beside the protocol. It logs each
// line without its secrets, and keeps the last few to explain a crash.
type childOutput struct {
	log  *slog.Logger
	mask *strings.Replacer

	mu   sync.Mutex
	last []string
}

func newChildOutput(options Options) *childOutput {
	return &childOutput{log: options.Log.With("server", options.Name), mask: redact.ForLogs(options.Secrets)}
}

func (o *childOutput) drain(stderr io.Reader) {
	for lines := newLineReader(stderr, 4*bufferSize); ; {
		line, err := lines.next()
		if _, ok := errors.AsType[*oversizeError](err); ok {
			line = []byte("(a very long line)")
		} else if err != nil {
			return
		}
		o.record(line)
	}
}

func (o *childOutput) record(line []byte) {
	masked := text.Clip(o.mask.Replace(string(line)), maxLoggedLine) // in this order, or half a secret could stay
	o.log.Info("server output", "line", masked)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = append(o.last[max(0, len(o.last)-linesQuoted+1):], text.Line(text.Clip(masked, maxQuotedLine)))
}

// lastWords is the end of an error message, or "" if the server printed nothing.
func (o *childOutput) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.last) == 0 {
		return ""
	}
	return "; its last output was: " + strings.Join(o.last, " | ")
}

// brokenReplyID is the id of a line that starts as a JSON-RPC reply and is none.
func brokenReplyID(line []byte) []byte {
	if !bytes.Equal(rawjson.Get(line, "jsonrpc"), []byte(`"2.0"`)) || rawjson.Get(line, "method") != nil {
		return nil
	}
	return rawjson.Get(line, "id")
}

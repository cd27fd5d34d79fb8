// Package stdio speaks MCP as lines on pipes: to the client that started us,
// and to the servers that we start.
package stdio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const bufferSize = 64 << 10

// A lineReader splits a stream into lines that the caller owns.
type lineReader struct {
	source   io.Reader
	buffered *bufio.Reader
	limit    int
	lastLong int // the size of the last line that outgrew the buffer
}

func newLineReader(source io.Reader, limit int) *lineReader {
	return &lineReader{source: source, buffered: bufio.NewReaderSize(source, bufferSize), limit: limit}
}

// An oversizeError stands for a line that was skipped. It keeps both ends,
// since that is where a message has its id.
type oversizeError struct{ head, tail []byte }

func (*oversizeError) Error() string {
	return fmt.Sprintf("the message is larger than the limit of %d MiB; ask for less at a time", wire.MaxMessageSize>>20)
}

func (e *oversizeError) id() []byte {
	if id := rawjson.Get(e.head, "id"); id != nil {
		return id
	}
	closing := regexp.MustCompile(`"id"\s*:\s*(-?\d+|"[^"\\]*")(?:\s*,\s*"\w+"\s*:\s*"[^"\\]*")*\s*}\s*$`)
	if found := closing.FindSubmatch(e.tail); found != nil {
		return found[1]
	}
	return nil
}

// next returns the next line that is not blank. After an *oversizeError, reading can go on.
func (r *lineReader) next() ([]byte, error) {
	for {
		line, err := r.buffered.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			line, err = r.finishLong(line)
		} else {
			line = bytes.Clone(line)
		}
		// Windows programs open their output with a byte order mark.
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) > 0 {
			return line, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r *lineReader) finishLong(start []byte) ([]byte, error) {
	if r.lastLong == 0 {
		widenPipe(r.source)
	}
	chunks, size := [][]byte{append(make([]byte, 0, max(r.lastLong, 2*bufferSize)), start...)}, len(start)
	for {
		piece, err := r.buffered.ReadSlice('\n')
		if size += len(piece); size > r.limit+len("\r\n") {
			return nil, r.skipRest(chunks, piece, err)
		}
		if last := &chunks[len(chunks)-1]; len(piece) <= cap(*last)-len(*last) {
			*last = append(*last, piece...)
		} else {
			chunks = append(chunks, append(make([]byte, 0, size/2+bufferSize), piece...))
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		// Long results come in runs, and room made ahead saves joining the chunks.
		if r.lastLong = size + bufferSize/16; len(chunks) == 1 {
			return chunks[0], err
		}
		return slices.Concat(chunks...), err
	}
}

func (r *lineReader) skipRest(chunks [][]byte, piece []byte, err error) error {
	const kept = 4 << 10
	lastOf := func(data []byte) []byte { return data[max(0, len(data)-kept):] }
	skipped := &oversizeError{head: bytes.Clone(chunks[0][:kept]), tail: lastOf(chunks[len(chunks)-1])}
	for {
		skipped.tail = lastOf(slices.Concat(skipped.tail, lastOf(piece)))
		if !errors.Is(err, bufio.ErrBufferFull) {
			return skipped
		}
		piece, err = r.buffered.ReadSlice('\n')
	}
}

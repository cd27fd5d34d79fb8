package stdio

import (
	"bytes"
	"io"
	"time"
)

// A LossyWriter drops what its reader is too slow for. Some clients never read
// our stderr, and a full pipe there must not stop the calls.
type LossyWriter struct {
	queue chan []byte // nil ends it
	done  chan struct{}
}

// NewLossyWriter starts writing to out.
func NewLossyWriter(out io.Writer) *LossyWriter {
	w := &LossyWriter{make(chan []byte, 1024), make(chan struct{})}
	go func() {
		defer close(w.done)
		for line := <-w.queue; line != nil; line = <-w.queue {
			_, _ = out.Write(line) // there is nowhere to report it
		}
	}()
	return w
}

// Write queues p, or drops it. It never fails.
func (w *LossyWriter) Write(p []byte) (int, error) {
	select {
	case w.queue <- bytes.Clone(p):
	default:
	}
	return len(p), nil
}

// Close gives what is queued a moment to be written.
func (w *LossyWriter) Close() error {
	_, _ = w.Write(nil)
	awaitFor(200*time.Millisecond, w.done)
	return nil
}

package stdio

import (
	"io"
	"runtime"
	"sync"

	"duduclaw.dev/duduclaw/bridge/wire"
)

// maxBacklog is how much may wait for a reader that has stopped reading,
// before senders have to wait too.
const maxBacklog = 2 * wire.MaxMessageSize

// A lineWriter writes messages from its own goroutine, so that senders do not
// wait for the reader, and messages sent together share one system call.
type lineWriter struct {
	out  io.Writer
	done chan struct{} // closed when all is written, or writing failed

	mu      sync.Mutex
	changed sync.Cond
	queue   []*wire.Message
	backlog int
	closed  bool
}

func newLineWriter(out io.Writer) *lineWriter {
	w := &lineWriter{out: out, done: make(chan struct{})}
	w.changed.L = &w.mu
	go w.run()
	return w
}

// send queues a message. After close, or a failed write, it drops it.
func (w *lineWriter) send(m *wire.Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.backlog > maxBacklog && !w.closed {
		w.changed.Wait()
	}
	if !w.closed {
		w.queue, w.backlog = append(w.queue, m), w.backlog+m.Len()
		w.changed.Broadcast()
	}
}

// close lets the writer end once the queue is written.
func (w *lineWriter) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.changed.Broadcast()
}

// take waits for messages, and trades an emptied slice for them.
func (w *lineWriter) take(spare []*wire.Message) []*wire.Message {
	clear(spare)
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queue) == 0 && !w.closed {
		w.changed.Wait()
	}
	if len(w.queue) == 1 {
		// Waking us put us ahead of senders that are ready to run. Let them join the batch.
		w.mu.Unlock()
		runtime.Gosched()
		w.mu.Lock()
	}
	batch := w.queue
	w.queue, w.backlog = spare[:0], 0
	w.changed.Broadcast()
	return batch
}

func (w *lineWriter) run() {
	defer close(w.done)
	defer w.close()
	var (
		widen   = sync.OnceFunc(func() { widenPipe(w.out) })
		pending []byte
		failed  bool
	)
	write := func(data []byte) {
		if len(data) > 0 && !failed {
			_, err := w.out.Write(data)
			failed = err != nil
		}
	}
	for batch := w.take(nil); len(batch) > 0; batch = w.take(batch) {
		for _, m := range batch {
			for _, part := range m.Parts() {
				if part = wire.OnOneLine(part); len(pending)+len(part) < bufferSize {
					pending = append(pending, part...)
					continue
				}
				widen()
				write(pending)
				write(part)
				pending = pending[:0]
			}
			pending = append(pending, '\n')
		}
		if write(pending); failed {
			return
		}
		pending = pending[:0]
	}
}

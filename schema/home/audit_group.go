package home

import (
	"runtime"
	"sync"
	"time"
)

// A groupedLog lets the goroutines that record at one moment share a write.
type groupedLog struct {
	log *AuditLog

	mu   sync.Mutex
	open *auditGroup // the one that can still be joined
}

type auditGroup struct {
	lines   []byte
	written sync.Once
	err     error
}

// Grouped returns the log for a process with a goroutine for each call. A
// record is still written before Record returns.
func (l *AuditLog) Grouped() Auditor { return &groupedLog{log: l} }

func (g *groupedLog) Record(record AuditRecord) error {
	g.mu.Lock()
	if g.open == nil {
		g.open = &auditGroup{lines: make([]byte, 0, 256)}
	}
	group := g.open
	record.Time = time.Now().UTC()
	group.lines = record.AppendLine(group.lines)
	g.mu.Unlock()

	runtime.Gosched() // so that others who are ready can join
	group.written.Do(func() {
		g.log.mu.Lock()
		defer g.log.mu.Unlock()
		g.mu.Lock()
		g.open = nil
		g.mu.Unlock()
		group.err = g.log.write(time.Now(), group.lines)
	})
	return group.err
}

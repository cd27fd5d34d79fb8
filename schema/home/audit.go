package home

import (
	"os"
	"time"

	"github.com/go-json-experiment/json"
)

// An AuditRecord is one line of the audit log. It holds names and ids, never
// arguments, tokens or URL paths.
type AuditRecord struct {
	Time    time.Time `json:"time"` // set by Record
	Event   string    `json:"event"`
	Agent   string    `json:"agent,omitzero"`
	Server  string    `json:"server,omitzero"`
	Tool    string    `json:"tool,omitzero"`
	Effect  string    `json:"effect,omitzero"`
	Verdict string    `json:"verdict,omitzero"`
	Basis   string    `json:"basis,omitzero"`
	Rule    string    `json:"rule,omitzero"`
	Lane    string    `json:"lane,omitzero"`
	Actor   string    `json:"actor,omitzero"` // the person or key behind a change
	ID      string    `json:"id,omitzero"`    // of an approval, subscription, event or piece of work
	Outcome string    `json:"outcome,omitzero"`
	Reason  string    `json:"reason,omitzero"`
	Count   int       `json:"count,omitzero"`
}

// An Auditor keeps audit records.
type Auditor interface {
	Record(AuditRecord) error
}

// An AuditLog appends to a home's audit log, beside any other process.
type AuditLog struct{ path string }

// AuditLog returns a writer for the audit log, which opens it on first use.
func (h *Home) AuditLog() *AuditLog { return &AuditLog{h.AuditPath()} }

// Record appends one line.
func (l *AuditLog) Record(record AuditRecord) error {
	record.Time = time.Now().UTC()
	line, err := json.Marshal(record)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, FileMode)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Write(append(line, '\n'))
	return err
}

// Close releases the file.
func (l *AuditLog) Close() error { return nil }

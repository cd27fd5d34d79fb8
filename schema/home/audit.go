package home

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/text"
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
	Host    string    `json:"host,omitzero"` // where it was written; set only by a shared store
}

// An Auditor keeps audit records.
type Auditor interface {
	Record(AuditRecord) error
}

// lineStart opens every line, and cannot occur within one.
const lineStart = `{"time":"`

// AppendLine writes the record as the log has it. It is written out by hand because it runs for every call.
func (r *AuditRecord) AppendLine(line []byte) []byte {
	line = append(r.Time.AppendFormat(append(line, lineStart...), time.RFC3339Nano), '"')
	for _, field := range r.Fields() {
		line = field.appendTo(line)
	}
	if r.Count != 0 {
		line = strconv.AppendInt(append(line, `,"count":`...), int64(r.Count), 10)
	}
	return append(line, "}\n"...)
}

// An AuditField is one text field of a record.
type AuditField struct{ Name, Value string }

// Fields lists the text fields, the event first.
func (r *AuditRecord) Fields() [13]AuditField {
	return [...]AuditField{
		{"event", r.Event}, {"agent", r.Agent}, {"server", r.Server}, {"tool", r.Tool}, {"effect", r.Effect},
		{"verdict", r.Verdict}, {"basis", r.Basis}, {"rule", r.Rule}, {"lane", r.Lane}, {"actor", r.Actor},
		{"id", r.ID}, {"outcome", r.Outcome}, {"reason", r.Reason},
	}
}

func (f AuditField) appendTo(line []byte) []byte {
	const longest = 1024 // a client chooses a tool's name, and must not flush the log with it
	if f.Value == "" {
		return line
	}
	line = append(append(append(line, `,"`...), f.Name...), `":`...)
	line, _ = jsontext.AppendQuote(line, text.Clip(f.Value, longest)) // invalid UTF-8 is replaced
	return line
}

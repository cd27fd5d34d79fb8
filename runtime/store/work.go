package store

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

// The topics of work.
const (
	TopicWork          Topic = "work"
	TopicWorkCancelled Topic = "work-cancelled"
)

// A WorkStatus says how far a piece of work has come.
type WorkStatus string

// The statuses of work. All but the first three are ends.
const (
	WorkQueued      WorkStatus = "queued"
	WorkAwaiting    WorkStatus = "awaiting_approval"
	WorkRunning     WorkStatus = "running"
	WorkSucceeded   WorkStatus = "succeeded"
	WorkFailed      WorkStatus = "failed"
	WorkInterrupted WorkStatus = "interrupted"
	WorkCancelled   WorkStatus = "cancelled"
	WorkDropped     WorkStatus = "dropped"
)

// Ended reports whether nothing more happens unless someone retries.
func (s WorkStatus) Ended() bool { return s != WorkQueued && s != WorkAwaiting && s != WorkRunning }

// The actions of work that no automation started.
const (
	ActionWake = "wake"
	ActionSend = "send_to_agent"
)

// The kinds of source. A source is automation/NAME, responsibility/AGENT/NAME or delegation/FROM/TO.
const (
	SourceAutomation     = "automation"
	SourceResponsibility = "responsibility"
	SourceDelegation     = "delegation"
)

// Work is one run of an agent, or one message to a channel.
type Work struct {
	ID         int64       `json:"id,string"`
	Source     string      `json:"source"`
	Action     string      `json:"action"`
	Agent      string      `json:"agent"` // who runs; for a message, whose event it is
	Channel    string      `json:"channel,omitzero"`
	Lane       policy.Lane `json:"lane"`
	EventID    string      `json:"event_id,omitzero"`
	Depth      int         `json:"depth,omitzero"` // how often it has been handed on
	Wakes      int         `json:"wakes"`          // how many merged into it
	Attempt    int         `json:"attempt"`
	Status     WorkStatus  `json:"status"`
	Reason     string      `json:"reason,omitzero"`
	Approval   string      `json:"approval,omitzero"`
	CreatedAt  time.Time   `json:"created_at"`
	FiredAt    time.Time   `json:"fired_at,omitzero"` // when it left the queue
	FinishedAt time.Time   `json:"finished_at,omitzero"`

	// Lists leave these out.
	Input string `json:"input,omitzero"` // events, one to a line, or what another agent asked
	Transcript
}

// A Transcript is what went into a run and what came out. It is sealed.
type Transcript struct {
	Prompt string `json:"prompt,omitzero"`
	Output string `json:"output,omitzero"`
	Stderr string `json:"stderr,omitzero"`
}

const workColumns = `id, source, action, agent, channel, lane, event_id, depth, wakes, attempt, status, reason, approval, created_at, fired_at, finished_at`

func workFields(w *Work) []any {
	return []any{&w.ID, &w.Source, &w.Action, &w.Agent, &w.Channel, &w.Lane, &w.EventID, &w.Depth, &w.Wakes, &w.Attempt, &w.Status, &w.Reason, &w.Approval,
		(*micros)(&w.CreatedAt), (*micros)(&w.FiredAt), (*micros)(&w.FinishedAt)}
}

// AddWork records new work and returns its id. A queued wake merges into the
// one that waits already, which keeps about the first 64 KiB of their inputs.
func (tx *Tx) AddWork(ctx context.Context, w Work) (int64, error) {
	statement, args := tx.workInsert(w)
	return queryOne(ctx, tx, column[int64], statement+` RETURNING id`, args...)
}

// AddWorkQuickly is AddWork for a caller that adds much and needs no id.
func (tx *Tx) AddWorkQuickly(ctx context.Context, w Work) error {
	statement, args := tx.workInsert(w)
	_, err := tx.execOften(ctx, statement, args...)
	return err
}

func (tx *Tx) workInsert(w Work) (statement string, args []any) {
	tx.Notify(TopicWork)
	if w.CreatedAt = time.Now(); w.Status.Ended() {
		w.FinishedAt = w.CreatedAt
	}
	var merge string
	if w.Action == ActionWake {
		merge = `ON CONFLICT (source) WHERE action = 'wake' AND status = 'queued' AND attempt = 1 DO UPDATE
			SET wakes = work.wakes + 1, input = CASE WHEN length(work.input) < 65536 THEN work.input || excluded.input ELSE work.input END`
	}
	return `
		INSERT INTO work (source, action, agent, channel, lane, event_id, input, depth, status, reason, created_at, finished_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ` + merge,
		[]any{w.Source, w.Action, w.Agent, w.Channel, string(w.Lane), w.EventID, w.Input, w.Depth, string(w.Status), w.Reason, micros(w.CreatedAt), micros(w.FinishedAt)}
}

// Work returns all that is kept of one piece, or ErrNotFound.
func (s *Store) Work(ctx context.Context, id int64) (Work, error) {
	return s.wholeWork(ctx, s, `SELECT `+workColumns+`, input, transcript FROM work WHERE id = $1`, id)
}

func (s *Store) wholeWork(ctx context.Context, q querier, statement string, id int64) (Work, error) {
	var transcript []byte
	w, err := queryOne(ctx, q, func(w *Work) []any { return append(workFields(w), &w.Input, s.sealed(&transcript)) }, statement, id)
	if err == nil && transcript != nil {
		err = json.Unmarshal(transcript, &w.Transcript)
	}
	return w, err
}

// A WorkFilter selects work. Its zero fields select all.
type WorkFilter struct {
	Agent, Source string
	Status        WorkStatus
	Limit         int
}

// ListWork lists work, newest first.
func (s *Store) ListWork(ctx context.Context, filter WorkFilter) ([]Work, error) {
	var picked criteria
	picked.equal("agent", filter.Agent)
	picked.equal("source", filter.Source)
	picked.equal("status", string(filter.Status))
	// The ids come first, so that sorting those of a status reads only its index.
	return queryAll(ctx, s, workFields, `SELECT `+workColumns+` FROM work
		WHERE id IN (SELECT id FROM work`+picked.where()+` ORDER BY id DESC`+rowLimit(filter.Limit)+`) ORDER BY id DESC`, picked.args...)
}

// ChangeWork lets change edit a piece of work while nobody else does. Its error leaves all as it was.
func (s *Store) ChangeWork(ctx context.Context, id int64, change func(*Work) error) (w Work, err error) {
	err = s.Transact(ctx, func(tx *Tx) (err error) {
		if w, err = s.wholeWork(ctx, tx, `UPDATE work SET wakes = wakes WHERE id = $1 RETURNING `+workColumns+`, input, transcript`, id); err != nil {
			return err
		}
		before := w
		if err := change(&w); err != nil {
			return err
		}
		if w.Reason = text.Line(w.Reason); !w.Status.Ended() {
			w.FinishedAt = time.Time{}
		} else if !before.Status.Ended() {
			w.FinishedAt = time.Now().UTC()
		}
		var transcript []byte
		if w.Transcript != (Transcript{}) {
			if transcript, err = json.Marshal(w.Transcript, jsontext.AllowInvalidUTF8(true)); err != nil {
				return err
			}
		}
		fields := append(workFields(&w), s.sealed(&transcript))
		if _, err := tx.exec(ctx, `UPDATE work SET (`+workColumns+`, transcript) = (`+placeholders(1, len(fields))+`) WHERE id = $1`, fields...); err != nil {
			return err
		}
		if tx.Notify(TopicWork); w.Status == WorkCancelled {
			tx.Notify(TopicWorkCancelled)
		}
		return tx.countFailures(ctx, before, w)
	})
	return w, err
}

// CountWork counts the work with a status, of one source or, for "", of all.
func (s *Store) CountWork(ctx context.Context, status WorkStatus, source string) (int, error) {
	var picked criteria
	picked.equal("status", string(status))
	picked.equal("source", source)
	return queryOne(ctx, s, column[int], `SELECT count(*) FROM work`+picked.where(), picked.args...)
}

// PruneWork deletes work that ended before a time, but for what a failing responsibility could be resumed from.
func (s *Store) PruneWork(ctx context.Context, before time.Time) error {
	for {
		deleted, err := s.exec(ctx, `DELETE FROM work WHERE id IN (SELECT id FROM work WHERE finished_at > 0 AND finished_at < $1
			AND NOT (status = 'failed' AND source IN (SELECT source FROM responsibilities WHERE failures > 0)) LIMIT 1000)`, micros(before))
		if deleted == 0 || err != nil {
			return err
		}
	}
}

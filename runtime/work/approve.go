package work

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// question is the approval that a piece of work would ask for as things stand.
func (q *Queue) question(s source, w store.Work) (store.Approval, error) {
	prompt, err := q.prompt(s, w)
	agent := cmp.Or(s.agent, w.Agent)
	summary := fmt.Sprintf("%s wants to run %s in the %s lane", s.key, agent, w.Lane)
	if s.channel != "" {
		summary = fmt.Sprintf("%s wants to post to %s", s.key, s.channel)
	}
	return store.Approval{
		ID: fmt.Sprintf("work-%d-%d", w.ID, w.Attempt), Kind: Kind, Agent: agent, Rule: s.key, Lane: string(w.Lane), Summary: summary,
		Arguments: fmt.Appendf(nil, `{"text":%s}`, rawjson.Quote(prompt)),
		ExpiresAt: time.Now().Add(s.Config.Work.ApprovalTimeout.Or(24 * time.Hour)),
	}, err
}

// askApproval asks before it records that it has. After a crash between the two, the id keeps it from asking twice.
func (p *pass) askApproval(ctx context.Context, w store.Work) error {
	question, err := p.question(p.source, w)
	if err != nil {
		return p.abandon(ctx, w, store.WorkFailed, err.Error())
	}
	if err := p.Submit(ctx, question); err != nil {
		return err
	}
	_, err = advance(ctx, p.Store, w, func(w *store.Work) {
		w.Status, w.Approval, w.FiredAt = store.WorkAwaiting, question.ID, time.Now()
	})
	return err
}

// followAnswer starts work only if it is still exactly what was approved.
func (p *pass) followAnswer(ctx context.Context, id int64) error {
	w, err := p.Store.Work(ctx, id)
	if err != nil || w.Status != store.WorkAwaiting {
		return err
	}
	answer, err := p.Get(ctx, w.Approval)
	if errors.Is(err, store.ErrNotFound) {
		answer.Status = store.ApprovalExpired
	} else if err != nil || answer.Status == store.ApprovalPending {
		return err
	}
	if answer.Status != store.ApprovalApproved {
		return p.abandon(ctx, w, store.WorkDropped, "approval_"+string(answer.Status))
	}
	if now, err := p.question(p.source, w); err != nil || now.Summary != answer.Summary || !bytes.Equal(now.Arguments, answer.Arguments) {
		return p.abandon(ctx, w, store.WorkDropped, "changed_since_approval")
	}
	return p.start(ctx, w)
}

// abandon ends work that has not run.
func (p *pass) abandon(ctx context.Context, w store.Work, status store.WorkStatus, reason string) error {
	w, err := advance(ctx, p.Store, w, func(w *store.Work) { w.Status, w.Reason = status, reason })
	if err == nil {
		p.record(auditRecord("work_finished", w))
	}
	return err
}

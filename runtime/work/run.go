package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"duduclaw.dev/duduclaw/bridge/stdio"
	"duduclaw.dev/duduclaw/runtime/channel"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/sleep"
)

const keptOutput = 256 << 10 // of each stream

// start claims work and runs it beside the pass. An agent needs a slot, and
// since anything may change during the wait for one, that is a step of its own.
func (p *pass) start(ctx context.Context, w store.Work) error {
	if p.agent != "" && !p.hasSlot {
		err := p.slots.acquire(ctx)
		p.hasSlot = err == nil
		return err
	}
	lock, err := p.Store.TryLock(p.ctx, runLock(w.ID))
	if err != nil {
		return err
	}
	w, err = advance(ctx, p.Store, w, func(w *store.Work) {
		if w.Status == store.WorkQueued {
			w.FiredAt = time.Now()
		}
		w.Status, w.Action, w.Agent, w.Channel = store.WorkRunning, p.action, cmp.Or(p.agent, w.Agent), p.channel
	})
	if err != nil {
		lock.Release()
		return err
	}
	q, s, hasSlot := p.Queue, p.source, p.hasSlot
	p.hasSlot = false
	q.runs.Go(func() {
		q.record(auditRecord("work_started", w))
		q.finish(q.execute(lock.Context(), s, w))
		if lock.Release(); hasSlot {
			q.slots.release()
		}
		q.loop.Enqueue(s.key)
	})
	return nil
}

// execute returns the work with its outcome.
func (q *Queue) execute(ctx context.Context, s source, w store.Work) store.Work {
	timedOut := fmt.Errorf("it was stopped at its time-out of %s", s.timeout())
	ctx, stop := context.WithTimeoutCause(ctx, s.timeout(), timedOut)
	defer stop()
	go q.onCancel(ctx, w, stop)

	var err error
	if w.Prompt, err = q.prompt(s, w); err == nil && w.Channel != "" {
		err = q.post(ctx, s, w)
	} else if err == nil {
		w.Output, w.Stderr, err = q.runAgent(ctx, w)
	}
	switch cause := context.Cause(ctx); {
	case err == nil && (cause == nil || w.Channel != ""): // an agent that is told to stop may exit as if it were done
		w.Status = store.WorkSucceeded
	case cause == nil:
		w.Status, w.Reason = store.WorkFailed, err.Error()
	case errors.Is(cause, timedOut):
		w.Status, w.Reason = store.WorkFailed, cause.Error()
	default:
		interrupt(&w)
	}
	return w
}

func (q *Queue) onCancel(ctx context.Context, running store.Work, stop func()) {
	for cancellations := q.Store.Watch(ctx, store.TopicWorkCancelled); ctx.Err() == nil; {
		if w, err := q.Store.Work(ctx, running.ID); err == nil && (w.Status != store.WorkRunning || w.Attempt != running.Attempt) {
			stop()
		}
		select {
		case <-cancellations:
		case <-ctx.Done():
		}
	}
}

// runAgent gives the prompt on standard input, where it can become neither a flag nor a command.
func (q *Queue) runAgent(ctx context.Context, w store.Work) (output, stderr string, err error) {
	var streams [2]tail
	cmd := exec.Command(q.binary, "--home", q.Home.Dir(), "run", w.Agent, "--lane", string(w.Lane), "-p", "-")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(w.Prompt), &streams[0], &streams[1]
	if err = stdio.Run(ctx, cmd); err != nil {
		err = fmt.Errorf("the run failed: %w", err)
	}
	return streams[0].String(), streams[1].String(), err
}

// post tries again, for about four minutes, while the channel has certainly not taken the message.
func (q *Queue) post(ctx context.Context, s source, w store.Work) error {
	to, err := channel.Find(q.Home, &s.Config, w.Channel)
	if err != nil {
		return err
	}
	message := w.Prompt
	if characters := []rune(message); len(characters) > to.Limit() {
		message = string(characters[:to.Limit()-1]) + "…"
	}
	for pause := time.Second; ; pause *= 2 {
		if err := to.Send(ctx, w.Agent, message); !errors.Is(err, channel.ErrNotTaken) || pause > 3*time.Minute || !sleep.For(ctx, pause) {
			return err
		}
	}
}

// finish records an outcome, and waits for the store to do so unless the queue is stopping.
func (q *Queue) finish(outcome store.Work) {
	for {
		ctx, stop := context.WithTimeout(context.WithoutCancel(q.ctx), 10*time.Second)
		w, err := q.Store.ChangeWork(ctx, outcome.ID, func(w *store.Work) error {
			if w.Attempt != outcome.Attempt {
				return errOvertaken
			} else if w.Transcript = outcome.Transcript; w.Status == store.WorkRunning || w.Status == store.WorkInterrupted {
				w.Status, w.Reason = outcome.Status, outcome.Reason
			}
			return nil
		})
		stop()
		if err == nil {
			q.record(auditRecord("work_finished", w))
			q.Log.Info("work "+string(w.Status), "id", w.ID, "source", w.Source, "agent", w.Agent, "lane", w.Lane)
			return
		} else if errors.Is(err, errOvertaken) || !sleep.For(q.ctx, time.Second) {
			return
		}
	}
}

// A tail keeps the end of a stream, where an agent's answer and last words are.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	if t.data = append(t.data, p...); len(t.data) > 2*keptOutput {
		t.data = append(t.data[:0], t.data[len(t.data)-keptOutput-1:]...)
	}
	return len(p), nil
}

func (t *tail) String() string {
	if len(t.data) > keptOutput {
		return "[earlier output was not kept]\n" + string(t.data[len(t.data)-keptOutput:])
	}
	return string(t.data)
}

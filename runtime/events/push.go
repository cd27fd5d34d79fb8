package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/sleep"
)

const (
	// sketchSilence is how long a stream may be silent unless the server has granted a heartbeat.
	sketchSilence    = time.Minute
	missedHeartbeats = 3
	streamBacklog    = 256
	// A stream that lasted this long, or brought an event, worked, and its end starts a new back-off.
	steadyAfter = 10 * time.Second
)

var errTerminated = errors.New("the subscription was terminated")

// A frame is one message of a stream, cut down so that a backlog is small.
type frame struct {
	method string
	event  *store.Event
	cursor []byte
	params []byte // of what is not an event
}

// A stream is one open events/stream.
type stream struct {
	*driver
	sub      *store.Subscription
	silence  time.Duration
	catching sync.WaitGroup

	active, delivered bool // so far
}

// stream receives until the stream fails, which is the only way that it ends.
func (d *driver) stream(ctx context.Context, sub *store.Subscription) error {
	s := &stream{driver: d, sub: sub, silence: sketchSilence}
	defer s.catching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	frames, ended, opened := make(chan *frame, streamBacklog), make(chan *wire.Message, 1), *sub
	// A replay has no limit, so a full backlog holds up the reader, and with it the server.
	enqueue := notified(func(m *wire.Message) {
		select {
		case frames <- d.readFrame(&opened, m):
		case <-ctx.Done():
		}
	})
	withdraw := d.link.pipe.Request(newRequest(methodStream, d.params(sub.Cursor)), wire.OnReply(enqueue, func(reply *wire.Message) { ended <- reply }))
	defer withdraw("")
	defer cancel()
	began := time.Now()
	err := s.receive(ctx, frames, ended)
	if s.delivered || s.active && time.Since(began) > steadyAfter {
		d.manager.loop.Recovered(Key(d.Agent, d.Name))
	}
	return err
}

func (d *driver) readFrame(sub *store.Subscription, m *wire.Message) *frame {
	f := &frame{method: m.Method, cursor: bytes.Clone(cursorOf(m.Params))}
	if m.Method != notifyEvent {
		f.params = m.Params
	} else if event, err := readEvent(sub, m.Params); err == nil {
		f.event = &event
	} else {
		d.manager.intake.reject(sub, err)
	}
	return f
}

func (s *stream) receive(ctx context.Context, frames chan *frame, ended chan *wire.Message) error {
	watchdog := time.NewTimer(s.silence)
	defer watchdog.Stop()
	for ; ; watchdog.Reset(s.silence) {
		select {
		case first := <-frames:
			if err := s.handle(ctx, append([]*frame{first}, drain(frames)...)); err != nil {
				return err
			}
		case reply := <-ended:
			if err := s.handle(ctx, drain(frames)); err != nil {
				return err
			} else if err := replyError(methodStream, reply); err != nil {
				return err
			}
			return errors.New("the server closed the stream")
		case <-watchdog.C:
			return fmt.Errorf("the stream was silent for %v", s.silence)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func drain[T any](queue chan T) []T {
	taken := make([]T, len(queue))
	for i := range taken {
		taken[i] = <-queue
	}
	return taken
}

// handle stores each run of events at once, before whatever follows it.
func (s *stream) handle(ctx context.Context, frames []*frame) error {
	var events []store.Event
	cursor := s.sub.Cursor
	flush := func() error {
		if len(events) == 0 && bytes.Equal(cursor, s.sub.Cursor) {
			return nil
		}
		err := s.store(ctx, events, cursor)
		events, s.sub.Cursor = nil, cursor
		return err
	}
	for _, f := range frames {
		if f.method != notifyEvent && f.method != notifyHeartbeat {
			if err := flush(); err != nil {
				return err
			} else if err := s.control(ctx, f); err != nil {
				return err
			}
		}
		if f.event != nil {
			events, s.delivered = append(events, *f.event), true
		}
		if f.cursor != nil {
			cursor = f.cursor
		}
	}
	if err := flush(); err != nil {
		return err
	}
	if len(frames) > 0 {
		s.manager.loop.Report(Key(s.Agent, s.Name), s.ready())
	}
	return nil
}

// store holds on to events that the server could not send again, until they can be stored.
func (s *stream) store(ctx context.Context, events []store.Event, cursor []byte) error {
	for {
		err := s.manager.intake.take(ctx, s.sub, events, cursor)
		if err == nil || s.sub.Cursor != nil || errors.Is(err, store.ErrNotFound) || ctx.Err() != nil {
			return err
		}
		s.manager.loop.Report(Key(s.Agent, s.Name), s.stalled(err))
		sleep.For(ctx, time.Second)
	}
}

func (s *stream) control(ctx context.Context, f *frame) error {
	switch f.method {
	case notifyActive:
		return s.activate(ctx, f)
	case notifyError:
		s.manager.Log.Warn("a stream of events reports trouble", "subscription", Key(s.Agent, s.Name), "error", s.link.scrub(newRefusal(rawjson.Get(f.params, "error"))))
	case notifyTerminated:
		s.manager.intake.audit(s.sub, home.AuditRecord{Event: auditControl, Outcome: "terminated"})
		return fmt.Errorf("%w: %w", errTerminated, newRefusal(rawjson.Get(f.params, "error")))
	}
	return nil
}

func (s *stream) activate(ctx context.Context, f *frame) error {
	s.active = true
	if heartbeat := millisecondsOf(f.params, "heartbeatMs", 0, time.Hour); heartbeat > 0 {
		s.silence = missedHeartbeats * heartbeat
	}
	if err := s.accepted(ctx, s.sub, schema.DeliveryPush); err != nil {
		return err
	}
	if reportsGap(f.params) {
		if err := s.update(ctx, s.sub, func(sub *store.Subscription) error { return skipTo(sub, f.cursor) }); err != nil {
			return err
		}
		s.manager.intake.audit(s.sub, home.AuditRecord{Event: auditControl, Outcome: "gap"})
	}
	// Beside the stream, whose backlog could otherwise stand in the way of the reply.
	sub := *s.sub
	s.sub.CatchUp = nil
	s.catching.Go(func() { _ = s.catchUp(ctx, sub) }) // if the store fails, the next stream tries again
	return nil
}

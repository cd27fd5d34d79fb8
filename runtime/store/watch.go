package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/schema/sleep"
)

// A Topic is a kind of change, such as "approvals". There are only a few.
type Topic string

// everyTopic is reported when changes may have been missed.
const everyTopic Topic = ""

// Notify wakes the watchers of topic, in every process, once tx has committed.
func (tx *Tx) Notify(topic Topic) {
	if !slices.Contains(tx.topics, topic) {
		tx.topics = append(tx.topics, topic)
	}
}

// Watch returns a channel that, until ctx ends, gets a value whenever topic
// may have changed, and when the database goes away or comes back. Call it
// first and then read the state, again after each value.
func (s *Store) Watch(ctx context.Context, topic Topic) <-chan struct{} {
	w, changes := &s.watchers, make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.topics) == 0 {
		listening, stop := context.WithCancel(context.Background())
		w.topics, w.stop = map[chan struct{}]Topic{}, stop
		go s.keepListening(listening)
	}
	w.topics[changes] = topic
	context.AfterFunc(ctx, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.topics, changes); len(w.topics) == 0 {
			w.stop()
		}
	})
	return changes
}

// keepListening runs only while someone watches.
func (s *Store) keepListening(ctx context.Context) {
	for {
		if db, err := s.database(ctx); err == nil {
			_ = db.listen(ctx, s.watchers.wake) // the watchers meet the error when they read
		}
		s.watchers.wake(everyTopic)
		if !sleep.For(ctx, time.Second) {
			return
		}
	}
}

type watchers struct {
	mu     sync.Mutex
	topics map[chan struct{}]Topic
	stop   context.CancelFunc
}

func (w *watchers) wake(changed Topic) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for changes, topic := range w.topics {
		if changed == topic || changed == everyTopic {
			select {
			case changes <- struct{}{}:
			default:
			}
		}
	}
}

func (w *watchers) stopListening() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stop != nil {
		w.stop()
	}
}

package store_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
)

// A lossyWriter drops everything, and says nothing, once its network has been cut.
type lossyWriter struct {
	io.Writer
	cut func() bool
}

func (w lossyWriter) Write(p []byte) (int, error) {
	if w.cut() {
		return len(p), nil
	}
	return w.Writer.Write(p)
}

// behindRelay returns a store on PostgreSQL, and a way to silence every connection that it has made so far.
func behindRelay(t *testing.T) (ctx context.Context, s *store.Store, cut func()) {
	db := storetest.Postgres(t)
	location, listener := must(url.Parse(db.URL)), must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	var cuts atomic.Int64
	go func(server string) {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, before := must(net.Dial("tcp", server)), cuts.Load()
			context.AfterFunc(t.Context(), func() { _ = errors.Join(near.Close(), far.Close()) })
			for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
				go io.Copy(lossyWriter{to, func() bool { return cuts.Load() > before }}, from) //nolint:errcheck // it ends with the test
			}
		}
	}(location.Host)
	location.Host = listener.Addr().String()
	db.URL = location.String()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(stop)
	return ctx, db.Open(), func() { cuts.Add(1) }
}

func TestPostgresSilenceInATransactionHoldsNobodyForLong(t *testing.T) {
	t.Parallel()
	ctx, s, cut := behindRelay(t)

	err := s.Transact(ctx, func(tx *store.Tx) error {
		noError(t, tx.Serialize(ctx, "a"))
		cut()
		return nil
	})
	if !errors.Is(err, store.ErrUnavailable) || ctx.Err() != nil {
		t.Fatalf("the commit gave %v", err)
	}
	noError(t, s.Transact(ctx, func(tx *store.Tx) error { return tx.Serialize(ctx, "a") }))
}

func TestPostgresSilenceIsNoticedAgainAfterARecovery(t *testing.T) {
	t.Parallel()
	ctx, s, cut := behindRelay(t)
	for outage := range 2 {
		err := s.Transact(ctx, func(*store.Tx) error {
			time.Sleep(4 * time.Second) // for the session that watches to come back
			cut()
			return nil
		})
		if !errors.Is(err, store.ErrUnavailable) || ctx.Err() != nil {
			t.Fatalf("in outage %d, the commit gave %v", outage, err)
		}
	}
}

func TestPostgresSnapshotWaitsForASlowCopy(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), storetest.Postgres(t)
	source, target := db.Open(), store.At(db.Home, "")
	defer target.Close()
	must(source.AddTask(ctx, store.Task{Title: "Ship it"}))
	copied := make(chan error)
	noError(t, target.Transact(ctx, func(*store.Tx) error {
		go func() {
			_, err := target.FillFrom(ctx, source)
			copied <- err
		}()
		time.Sleep(12 * time.Second) // longer than another transaction may be idle
		return nil
	}))
	noError(t, <-copied)
}

package store_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
	"duduclaw.dev/duduclaw/schema/home"
)

func TestAuditIsCopiedOnceAcrossRotationAndDeletion(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, s, written := t.Context(), db.Open(), 0
		write := func(count int) {
			log := db.Home.AuditLog()
			defer log.Close()
			for range count {
				written++
				noError(t, log.Record(home.AuditRecord{Event: "call", Tool: fmt.Sprint("tool\x00", written%2), Count: written}))
			}
		}
		copyTwice := func() {
			var both sync.WaitGroup
			for _, s := range []*store.Store{s, db.Open()} {
				both.Go(func() {
					if err := s.CopyAudit(ctx, "a", "host-a"); err != nil {
						t.Error(err)
					}
				})
			}
			both.Wait()
		}
		read := func(filter home.AuditFilter) (counts []int) {
			noError(t, s.ReadAudit(ctx, filter, false, func(r home.AuditRecord) error { counts = append(counts, r.Count); return nil }))
			return counts
		}
		write(5000) // more than a batch
		copyTwice()
		write(2)
		noError(t, os.Rename(db.Home.AuditPath(), db.Home.AuditPath()+".1"))
		write(2)
		copyTwice()
		noError(t, os.Remove(db.Home.AuditPath()))
		write(2)
		copyTwice()
		odd := read(home.AuditFilter{Like: home.AuditRecord{Tool: "tool\x001"}, Limit: 4})
		if all := read(home.AuditFilter{}); len(all) != written || fmt.Sprint(odd) != "[4999 5001 5003 5005]" {
			t.Errorf("%d of %d records, and the newest odd ones are %v", len(all), written, odd)
		}

		following, stop := context.WithTimeout(ctx, time.Minute)
		defer stop()
		var followed []string
		noError(t, db.Open().ReadAudit(following, home.AuditFilter{Limit: 1}, true, func(r home.AuditRecord) error {
			if followed = append(followed, fmt.Sprint(r.Host, "/", r.Count)); len(followed) == 2 {
				stop()
				return nil
			}
			write(1)
			return s.CopyAudit(ctx, "a", "host-b")
		}))
		if fmt.Sprint(followed) != "[host-a/5006 host-b/5007]" {
			t.Errorf("followed %v", followed)
		}
		noError(t, s.PruneAudit(ctx, time.Now().Add(time.Second)))
		if left := read(home.AuditFilter{}); len(left) > 0 {
			t.Errorf("%d records outlast their retention", len(left))
		}
	})
}

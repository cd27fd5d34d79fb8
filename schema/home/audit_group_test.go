package home

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"testing"
)

func TestAGroupedRecordIsWrittenOnceBeforeItReturns(t *testing.T) {
	const callers, each = 32, 10
	h := &Home{dir: t.TempDir()}
	log := h.AuditLog()
	defer log.Close()
	grouped := log.Grouped()
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() {
			for i := range each {
				id := fmt.Sprintf("<%d.%d>", caller, i)
				errRecord := grouped.Record(AuditRecord{Event: "call", ID: id})
				written, errRead := os.ReadFile(h.AuditPath())
				if n := bytes.Count(written, []byte(id)); n != 1 || errRecord != nil || errRead != nil {
					t.Errorf("%s is there %d times: %v, %v", id, n, errRecord, errRead)
				}
			}
		})
	}
	all.Wait()
	if got := len(auditCounts(t, h, AuditFilter{})); got != callers*each {
		t.Errorf("%d records can be read", got)
	}
}

func TestEachOfAGroupLearnsThatItWasNotWritten(t *testing.T) {
	h := &Home{dir: t.TempDir()}
	if err := os.Mkdir(h.AuditPath(), DirMode); err != nil {
		t.Fatal(err)
	}
	grouped := h.AuditLog().Grouped()
	var all sync.WaitGroup
	for range 32 {
		all.Go(func() {
			if grouped.Record(AuditRecord{Event: "call"}) == nil {
				t.Error("a record passed for written")
			}
		})
	}
	all.Wait()
}

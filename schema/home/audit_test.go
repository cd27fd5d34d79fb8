package home

import (
	"context"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func auditCounts(t *testing.T, h *Home, filter AuditFilter) (counts []int) {
	t.Helper()
	if err := h.ReadAudit(t.Context(), filter, false, func(r AuditRecord) error { counts = append(counts, r.Count); return nil }); err != nil {
		t.Fatal(err)
	}
	return counts
}

func openAudit(t testing.TB, h *Home, fileSize int64) func(AuditRecord) {
	log := h.AuditLog()
	log.fileSize = fileSize
	t.Cleanup(func() { log.Close() })
	return func(record AuditRecord) {
		if err := log.Record(record); err != nil {
			t.Error(err)
		}
	}
}

func TestAuditLineHoldsEveryField(t *testing.T) {
	want := AuditRecord{Time: time.Unix(1, 2).UTC(), Count: 3}
	for field, value := range reflect.ValueOf(&want).Elem().Fields() {
		if value.Kind() == reflect.String && field.Name != "Host" { // which only a shared store adds
			value.SetString(field.Name + "\n" + lineStart + "日本")
		}
	}
	if got, ok := (AuditFilter{Like: want}).selector()(want.AppendLine(nil)); !ok || got != want {
		t.Errorf("got %+v", got)
	}
}

func TestALongAuditFieldIsCut(t *testing.T) {
	long := AuditRecord{Time: time.Unix(1, 2), Event: "call", Reason: strings.Repeat("日", 1<<20)}
	if got, ok := (AuditFilter{}).selector()(long.AppendLine(nil)); !ok || len(got.Reason) > 1024+len("…") || !strings.HasPrefix(got.Reason, strings.Repeat("日", 340)) {
		t.Errorf("kept %d bytes", len(got.Reason))
	}
}

func TestAuditRotatesAmongWritersAndIsFollowed(t *testing.T) {
	const writers, each = 4, 100
	h := &Home{dir: t.TempDir()}
	var group sync.WaitGroup
	for w := range writers {
		record := openAudit(t, h, 5000)
		group.Go(func() {
			for i := range each {
				record(AuditRecord{Event: "call", Count: w*each + i})
				time.Sleep(auditRecheck)
			}
		})
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var followed []int
	err := h.ReadAudit(ctx, AuditFilter{}, true, func(r AuditRecord) error {
		if followed = append(followed, r.Count); len(followed) == writers*each {
			stop()
		}
		return nil
	})
	group.Wait()
	if numbers, _ := rotatedNumbers(h.AuditPath()); err != nil || len(numbers) < 2 {
		t.Fatalf("rotated %v, error %v", numbers, err)
	}
	for _, counts := range [][]int{followed, auditCounts(t, h, AuditFilter{})} {
		if slices.Sort(counts); len(counts) != writers*each || len(slices.Compact(counts)) != writers*each {
			t.Errorf("records were lost or repeated: %v", counts)
		}
	}
}

func TestAuditKeepsOnlyTheNewestFiles(t *testing.T) {
	h := &Home{dir: t.TempDir()}
	for i := range 15 {
		openAudit(t, h, 1)(AuditRecord{Event: "call", Count: i})
	}
	if got := auditCounts(t, h, AuditFilter{}); len(got) != auditFilesKept+1 || got[0] != 4 {
		t.Errorf("kept %v", got)
	}
	if got := auditCounts(t, h, AuditFilter{Limit: 3}); !slices.Equal(got, []int{12, 13, 14}) {
		t.Errorf("newest: %v", got)
	}
}

func TestAuditSurvivesDeletionAndATornLine(t *testing.T) {
	h := &Home{dir: t.TempDir()}
	record := openAudit(t, h, auditFileSize)
	record(AuditRecord{Event: "call", Count: 1})
	if err := os.Remove(h.AuditPath()); err != nil {
		t.Skip(err) // Windows
	}
	if err := os.WriteFile(h.AuditPath(), []byte(lineStart+"20"), FileMode); err != nil {
		t.Fatal(err)
	}
	time.Sleep(2 * auditRecheck)
	record(AuditRecord{Event: "call", Count: 2})
	if got := auditCounts(t, h, AuditFilter{}); !slices.Equal(got, []int{2}) {
		t.Errorf("got %v", got)
	}
}

func TestAuditFiltersAcrossBlocks(t *testing.T) {
	h := &Home{dir: t.TempDir()}
	record := openAudit(t, h, auditFileSize)
	for i := range 2000 {
		record(AuditRecord{Event: "call", Agent: []string{"nova", "nova2"}[i%2], Tool: strings.Repeat("x", 5000), Count: i})
	}
	if got := auditCounts(t, h, AuditFilter{Like: AuditRecord{Agent: "nova"}, Limit: 900}); len(got) != 900 || got[0] != 200 {
		t.Errorf("got %d, from %v", len(got), got[:1])
	}
	if got := auditCounts(t, h, AuditFilter{Since: time.Now().Add(time.Hour)}); got != nil {
		t.Errorf("got %v", got)
	}
}

func BenchmarkAuditRecord(b *testing.B) {
	record := openAudit(b, &Home{dir: b.TempDir()}, auditFileSize)
	for b.Loop() {
		record(AuditRecord{Event: "call", Agent: "nova", Server: "github", Tool: "search", Effect: "read", Verdict: "allow", Lane: "normal"})
	}
}

package home

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"
)

func TestAuditFindsFewerThanTheLimitAcrossFiles(t *testing.T) {
	h := &Home{dir: t.TempDir()}
	for i, agent := range []string{"ada", "nova", "ada", "nova", "ada"} { // a file each
		openAudit(t, h, 1)(AuditRecord{Event: "call", Agent: agent, Count: i})
	}
	longAgo := time.Now().Add(-2 * time.Hour)
	if err := os.Chtimes(rotatedPath(h.AuditPath(), 1), longAgo, longAgo); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		filter AuditFilter
		want   []int
	}{
		{AuditFilter{Like: AuditRecord{Agent: "nova"}, Limit: 9}, []int{1, 3}},
		{AuditFilter{Like: AuditRecord{Agent: "zed"}, Limit: 9}, nil},
		{AuditFilter{Since: longAgo, Limit: 9}, []int{0, 1, 2, 3, 4}},
		{AuditFilter{Since: longAgo.Add(time.Hour)}, []int{1, 2, 3, 4}}, // a file that was last written before is not read
	} {
		if got := auditCounts(t, h, test.filter); !slices.Equal(got, test.want) {
			t.Errorf("%+v gave %v, want %v", test.filter, got, test.want)
		}
	}
}

func TestACopyOfTheLogIsNotReadAgainAndAgain(t *testing.T) {
	h := &Home{dir: t.TempDir()}
	record := openAudit(t, h, auditFileSize)
	record(AuditRecord{Event: "call"})
	copied, err := os.ReadFile(h.AuditPath())
	if err = errors.Join(err, WriteFile(rotatedPath(h.AuditPath(), 1), copied)); err != nil {
		t.Fatal(err)
	}
	record(AuditRecord{Event: "call"})
	var position AuditPosition
	for _, want := range []int{2, 0} {
		var records []AuditRecord
		if records, position, err = h.AuditAfter(t.Context(), position, 9); err != nil || len(records) != want {
			t.Fatalf("got %d records, want %d: %v", len(records), want, err)
		}
	}
}

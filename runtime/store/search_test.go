package store_test

import (
	"fmt"
	"testing"

	"duduclaw.dev/duduclaw/runtime/store/storetest"
)

func TestASearchUsesItsFirstHundredWords(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, s, filler := t.Context(), db.Open(), ""
		must(s.AddMemory(ctx, "nova", "zebra", nil))
		for i := range 100 {
			filler += fmt.Sprint(" word", i, " ")
		}
		for query, want := range map[string]int{"zebra" + filler: 1, filler + "zebra": 0} {
			if found := must(s.SearchMemories(ctx, "nova", query, nil, 5)); len(found) != want {
				t.Errorf("%.20s… found %d notes, want %d", query, len(found), want)
			}
		}
	})
}

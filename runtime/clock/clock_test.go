package clock

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSettingTheClockBackProlongsNothing(t *testing.T) {
	for left, over := range map[time.Duration]bool{-time.Second: true, time.Minute: false, time.Hour + Slack/2: false, time.Hour + 2*Slack: true} {
		if IsOver(time.Now().Add(left), time.Hour) != over {
			t.Errorf("with %v left of an hour, over is not %v", left, over)
		}
	}
}

func TestPruningRestsAfterALeap(t *testing.T) {
	const day = 24 * time.Hour
	synctest.Test(t, func(t *testing.T) {
		var offset, pruned atomic.Int64
		mark := func() Mark { return Mark{time.Now(), time.Now().Add(time.Duration(offset.Load()))} }
		go keepPruning(t.Context(), mark, func() { pruned.Add(1) })
		time.Sleep(time.Minute)
		for _, step := range []struct {
			what string
			jump time.Duration
			want int64 // in the next day
		}{
			{"a night's sleep", 8 * time.Hour, 24},
			{"a year back", -365 * day, 24},
			{"a year ahead", 365 * day, 0},
			{"the day after", 0, 24},
		} {
			pruned.Store(0)
			offset.Add(int64(step.jump))
			if time.Sleep(day); pruned.Load() != step.want {
				t.Errorf("%s: pruned %d times, want %d", step.what, pruned.Load(), step.want)
			}
		}
	})
}

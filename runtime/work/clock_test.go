package work_test

import (
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/policy"
)

const year = 365 * 24 * time.Hour

// setClockBack waits until the queue has noticed, so that the test can go on to let time pass.
func (f *fixture) setClockBack(by time.Duration) {
	f.Helper()
	f.age(-by)
	f.eventually("none ahead", func() string {
		all, err := f.Store.ListWork(f.Context(), store.WorkFilter{})
		f.check(err)
		for _, w := range all {
			if w.FiredAt.After(time.Now()) {
				return "fired at " + w.FiredAt.String()
			}
		}
		return "none ahead"
	})
}

func TestClockSetBackNeitherLiftsNorProlongsTheBreaker(t *testing.T) {
	each(t, triage, func(f *fixture) {
		for range 11 {
			f.emit(policy.Explore, `{}`)
		}
		held := strings.Repeat("succeeded ", 10) + "queued"
		f.await(held)
		f.setClockBack(year)
		f.stays(held)
		f.age(time.Minute)
		f.await(strings.Repeat("succeeded ", 11))
	})
}

func TestScheduleAndIntervalGoOnAfterAClockJump(t *testing.T) {
	each(t, responsibility(onIncidents+`"stop_at": "2999-01-01", "schedule": {"cron": "@every 1h"}`), func(f *fixture) {
		f.awaitCondition("next scheduled")
		f.age(year) // set ahead: one wake stands for all
		f.stays("succeeded")

		f.emit(policy.Normal, `{}`)
		f.setClockBack(year)
		f.stays("succeeded queued")
		f.age(5 * time.Minute)
		f.stays("succeeded succeeded")
		f.age(time.Hour)
		f.stays("succeeded succeeded succeeded")
	})
}

func TestRunOutlastsAClockJump(t *testing.T) {
	each(t, triage, func(f *fixture) {
		f.emit(policy.Explore, `{"title":"WAIT"}`)
		f.await("running")
		for _, jump := range []time.Duration{year, -2 * year} {
			f.age(jump)
			_, err := f.List(f.Context(), store.WorkFilter{}) // which reaps what has died
			f.check(err)
			f.stays("running")
		}
		f.goOn()
		f.await("succeeded")
	})
}

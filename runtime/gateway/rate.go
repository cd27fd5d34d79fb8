package gateway

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"duduclaw.dev/duduclaw/schema"
)

// buckets are one key's limits.
type buckets struct{ requests, read, write bucket }

func (b *buckets) set(declared schema.Rate) {
	b.requests.set(declared.Requests, 60)
	b.read.set(declared.Read, 100)
	b.write.set(declared.Write, 20)
}

// A bucket holds a minute's worth of tokens, or has no limit.
type bucket struct{ limiter atomic.Pointer[rate.Limiter] }

// set keeps the tokens of a bucket whose size stays, so that an apply is no way to refill it.
func (b *bucket) set(declared *int, perMinute int) {
	if declared != nil {
		perMinute = *declared
	}
	if perMinute == 0 {
		b.limiter.Store(nil)
	} else if old := b.limiter.Load(); old == nil || old.Burst() != perMinute {
		b.limiter.Store(rate.NewLimiter(rate.Limit(perMinute)/60, perMinute))
	}
}

func (b *bucket) isLimited() bool { return b.limiter.Load() != nil }

func (b *bucket) take(what string) error {
	limiter := b.limiter.Load()
	if limiter == nil || limiter.Allow() {
		return nil
	}
	wait := time.Duration((1 - limiter.Tokens()) / float64(limiter.Limit()) * float64(time.Second))
	seconds := max(1, int((wait+time.Second-1)/time.Second))
	return &refusal{
		status: http.StatusTooManyRequests, retryAfter: seconds,
		text: fmt.Sprintf("this key is over its limit of %d %s a minute; try again in %d s", limiter.Burst(), what, seconds),
	}
}

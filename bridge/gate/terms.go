package gate

import (
	"time"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
)

// watchInterval is how soon an idle client hears of new rules. Enforcement
// does not wait for it: each request reads the terms.
const watchInterval = 250 * time.Millisecond

// Terms are what binds an agent on one server, as applied at some moment.
type Terms struct {
	Judge    *policy.Judge
	Pins     lockfile.Tools // nil if the server is not locked
	Redactor func() *redact.Redactor
}

// A reading is the terms as they were found, or nil if there were none.
type reading struct {
	terms *Terms
	begun time.Time
}

// currentTerms reads the terms, and announces them if they are new.
func (g *Gate) currentTerms() (*Terms, error) {
	begun := time.Now()
	terms, err := g.Terms()
	if g.reading.Swap(&reading{terms, begun}).terms != terms {
		g.catalog.forget() // the server itself may be another
		g.announceChange()
	}
	return terms, err
}

// termsSince returns the terms if they were read after a request arrived, and
// else nil. Requests that arrive together thus share one reading.
func (g *Gate) termsSince(arrived time.Time) *Terms {
	if last := g.reading.Load(); !arrived.IsZero() && last.begun.After(arrived) {
		return last.terms
	}
	return nil
}

func (g *Gate) watchTerms() {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_, _ = g.currentTerms() // called for its announcement
		case <-g.ctx.Done():
			return
		}
	}
}

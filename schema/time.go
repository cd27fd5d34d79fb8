package schema

import (
	"fmt"
	"strings"
	"time"
)

// A Duration is written as Go writes one, or with days first: "5m", "7d", "1d12h".
type Duration time.Duration

// Or is the duration, or byDefault if none was declared.
func (d *Duration) Or(byDefault time.Duration) time.Duration {
	if d == nil {
		return byDefault
	}
	return time.Duration(*d)
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	const hoursPerDay, longest = 24, 100 * 365 * time.Hour
	days, rest, hasDays := strings.Cut(string(text), "d")
	if !hasDays {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	daysAsHours, errDays := time.ParseDuration(days + "h")
	remainder, errRest := time.ParseDuration(rest)
	if errDays != nil || errRest != nil || daysAsHours < 0 || remainder < 0 || daysAsHours > longest || strings.Trim(days, "0123456789.") != "" {
		return fmt.Errorf(`%q is not a duration: write it like "30s", "5m", "2h" or "1d12h"`, text)
	}
	*d = Duration(daysAsHours*hoursPerDay + remainder)
	return nil
}

// parseMoment reads an RFC 3339 time, or a date, which stands for its start in UTC.
func parseMoment(written string) (time.Time, error) {
	if len(written) == len(time.DateOnly) {
		return time.Parse(time.DateOnly, written)
	}
	return time.Parse(time.RFC3339, written)
}

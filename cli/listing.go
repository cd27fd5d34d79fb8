package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/schema"
)

// printListing prints items as read finds them, since they may not fit in memory
// or ever end: a line each, or with --json an array, or with --follow too an object to a line.
func printListing[T any](a *app, c *cli.Context, plural string, line func(T) string, read func(each func(T) error) error) error {
	asJSON, follow, shown := c.Bool("json"), c.Bool("follow"), 0
	out := bufio.NewWriterSize(a.stdout, 64<<10)
	show := func(item T) error {
		if shown++; !asJSON {
			_, err := fmt.Fprintln(out, line(item))
			return err
		}
		data, err := json.Marshal(item)
		if err != nil {
			return err
		}
		format := ",\n  %s"
		if follow {
			format = "%s\n"
		} else if shown == 1 {
			format = "[\n  %s"
		}
		_, err = fmt.Fprintf(out, format, data)
		return err
	}
	err := read(func(item T) error {
		if err := show(item); err != nil || !follow {
			return err
		}
		return out.Flush()
	})
	switch {
	case err != nil || follow:
	case c.Err() != nil:
		err = c.Err()
	case asJSON && shown == 0:
		fmt.Fprintln(out, "[]")
	case asJSON:
		fmt.Fprintln(out, "\n]")
	case shown == 0:
		a.say("No %s match.", plural)
	}
	return cmp.Or(err, out.Flush())
}

func parseSince(since string) (time.Time, error) {
	if since == "" {
		return time.Time{}, nil
	}
	var ago schema.Duration
	if ago.UnmarshalText([]byte(since)) == nil {
		return time.Now().Add(-time.Duration(ago)), nil
	}
	at, err := time.Parse(time.RFC3339, since)
	if err != nil {
		return at, fmt.Errorf(`--since %q is not a duration or a time; write it like "2h", "7d" or "2026-01-31T09:00:00Z"`, since)
	}
	return at, nil
}

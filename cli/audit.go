package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) auditCommand() *cli.Command {
	var filter home.AuditFilter
	only := func(name, placeholder string, field *string) cli.Flag {
		return &cli.StringFlag{Name: name, Usage: "only records whose " + name + " is `" + placeholder + "`", Destination: field}
	}
	return &cli.Command{
		Name:        "audit",
		Usage:       "show the log of calls, decisions and changes",
		Description: "duduclaw audit --agent nova --verdict block --since 24h\nduduclaw audit --follow --json",
		Flags: []cli.Flag{
			only("event", "NAME", &filter.Like.Event), only("agent", "NAME", &filter.Like.Agent),
			only("server", "NAME", &filter.Like.Server), only("tool", "NAME", &filter.Like.Tool),
			only("verdict", "VERDICT", &filter.Like.Verdict), only("id", "ID", &filter.Like.ID),
			&cli.StringFlag{Name: "since", Usage: "only records since `WHEN`: a duration such as 7d, or an RFC 3339 time"},
			&cli.UintFlag{Name: "limit", Value: 100, Usage: "show the newest `N`; 0 means all"},
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on showing new records; with --json, an object to a line"},
			&cli.BoolFlag{Name: "local", Usage: "read only this home's log, and not every host's records in a shared store"},
			jsonFlag(),
		},
		Action: func(c *cli.Context) error { return a.showAudit(c, filter) },
	}
}

func (a *app) showAudit(c *cli.Context, filter home.AuditFilter) error {
	h, err := a.home()
	if err != nil {
		return err
	}
	st, err := a.store()
	if err != nil {
		return err
	}
	if verdict := filter.Like.Verdict; verdict != "" && verdict != "allow" && verdict != "ask" && verdict != "block" {
		return fmt.Errorf("%q is not a verdict; use allow, ask or block", verdict)
	}
	if filter.Since, err = parseSince(c.String("since")); err != nil {
		return err
	}
	filter.Limit = int(c.Uint("limit"))
	return printListing(a, c, "records", auditLine, func(each func(home.AuditRecord) error) error {
		if c.Bool("local") {
			return h.ReadAudit(c.Context, filter, c.Bool("follow"), each)
		}
		err := ops.ReadAudit(c.Context, h, st, filter, c.Bool("follow"), each)
		if errors.Is(err, store.ErrUnavailable) {
			return fmt.Errorf("%w; --local shows this home's own records meanwhile", err)
		}
		return err
	})
}

func auditLine(record home.AuditRecord) string {
	words := []string{record.Time.Local().Format(time.RFC3339), record.Event}
	fields := record.Fields()
	for _, field := range append(fields[1:], home.AuditField{Name: "host", Value: record.Host}) {
		if strings.ContainsAny(field.Value, ` "=`) {
			field.Value = strconv.Quote(field.Value)
		}
		if field.Value != "" {
			words = append(words, field.Name+"="+field.Value)
		}
	}
	if record.Count != 0 {
		words = append(words, "count="+strconv.Itoa(record.Count))
	}
	return text.Line(strings.Join(words, " "))
}

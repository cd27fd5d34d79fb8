package cli

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/events"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) eventsCommand() *cli.Command {
	agentFlag := &cli.StringFlag{Name: "agent", Usage: "only those of the agent `NAME`"}
	return &cli.Command{
		Name:  "events",
		Usage: "see what servers offer and have sent",
		Subcommands: []*cli.Command{{
			Name:        "list",
			Usage:       "show the events of the last 7 days, oldest first",
			Description: "duduclaw events list --agent nova --since 2h\nduduclaw events list --follow --json",
			Flags: []cli.Flag{
				agentFlag,
				&cli.StringFlag{Name: "server", Usage: "only those from the server `NAME`"},
				&cli.StringFlag{Name: "subscription", Usage: "only those of the subscription `NAME`"},
				&cli.StringFlag{Name: "event", Usage: "only events called `NAME`"},
				&cli.BoolFlag{Name: "suspicious", Usage: "only those that look like prompt injection"},
				&cli.StringFlag{Name: "since", Usage: "only those since `WHEN`: a duration such as 2h, or an RFC 3339 time"},
				&cli.UintFlag{Name: "limit", Value: 100, Usage: "show the newest `N`; 0 means all"},
				&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on showing new events; with --json, an object to a line"},
				jsonFlag(),
			},
			Action: a.listEvents,
		}, {
			Name:        "subscriptions",
			Usage:       "show the live subscriptions, with their delivery status",
			Description: "duduclaw events subscriptions --json",
			Flags:       []cli.Flag{agentFlag, jsonFlag()},
			Action:      a.listSubscriptions,
		}, {
			Name:        "discover",
			Usage:       "ask a server which events it offers",
			ArgsUsage:   "AGENT SERVER",
			Description: "With --json it also prints the schemas of their arguments and data.\n\n   duduclaw events discover nova tracker",
			Flags:       []cli.Flag{jsonFlag()},
			Action:      a.discoverEvents,
		}, {
			Name:        "rotate",
			Usage:       "replace the secret that signs a webhook's deliveries",
			ArgsUsage:   "SUBSCRIPTION",
			Description: "SUBSCRIPTION is AGENT/NAME or an id. The old secret is accepted for 15 minutes.\n\n   duduclaw events rotate nova/incidents",
			Before:      operatorOnly,
			Action:      a.rotateSubscription,
		}},
	}
}

func (a *app) listEvents(c *cli.Context) error {
	filter := store.EventFilter{
		Agent: cmp.Or(c.String("agent"), os.Getenv(home.EnvAgentID)), Server: c.String("server"), Subscription: c.String("subscription"), Name: c.String("event"),
		Suspicious: c.Bool("suspicious"), Limit: int(c.Uint("limit")),
	}
	if err := checkAgent(filter.Agent); err != nil {
		return err
	}
	state, err := a.store()
	if err != nil {
		return err
	}
	if filter.Since, err = parseSince(c.String("since")); err != nil {
		return err
	}
	return printListing(a, c, "events", eventLine, func(each func(store.Event) error) error {
		return events.Read(c.Context, state, filter, c.Bool("follow"), each)
	})
}

func eventLine(event store.Event) string {
	const dataShown = 120
	words := []string{event.ReceivedAt.Local().Format(time.RFC3339), events.Key(event.Agent, event.Subscription), event.Name, event.ID}
	if event.Suspicious {
		words = append(words, "(suspicious)")
	}
	return text.Line(strings.Join(append(words, text.Clip(string(event.Data), dataShown)), "  "))
}

func (a *app) listSubscriptions(c *cli.Context) error {
	state, err := a.store()
	if err != nil {
		return err
	}
	live, err := ops.Subscriptions(c.Context, state, c.String("agent"))
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return a.printJSON(live)
	case len(live) == 0:
		a.say(`No subscription is live. Declare one under an agent, and run "duduclaw serve".`)
		return nil
	}
	rows := make([][]string, len(live))
	for i, sub := range live {
		lastError := "-"
		if sub.DeliveryStatus != nil {
			lastError = cmp.Or(sub.DeliveryStatus.LastError, lastError)
		}
		rows[i] = []string{events.Key(sub.Agent, sub.Name), sub.Server, sub.Event, cmp.Or(string(sub.Delivery), "-"), string(sub.Lane), string(sub.State), strconv.Itoa(sub.Gaps), lastError}
	}
	return a.printTable([]string{"SUBSCRIPTION", "SERVER", "EVENT", "DELIVERY", "LANE", "STATE", "GAPS", "LAST ERROR"}, rows)
}

func (a *app) discoverEvents(c *cli.Context) error {
	const descriptionShown = 100
	if err := checkAgent(c.Args().First()); err != nil {
		return err
	}
	opener, err := a.opener(a.warningLog())
	if err != nil {
		return err
	}
	catalog, err := ops.DiscoverEvents(c.Context, opener, c.Args().Get(0), c.Args().Get(1))
	if err != nil {
		return err
	}
	if len(catalog.Types) == 0 {
		a.warn("the server has events but lists none; a subscription simply asks it for the one that it names")
	} else if catalog.Partial {
		a.warn("the server may offer more; at most 10 pages or 200 events are read")
	}
	if c.Bool("json") {
		return a.printJSON(catalog.Types)
	}
	rows := make([][]string, len(catalog.Types))
	for i, offered := range catalog.Types {
		rows[i] = []string{offered.Name, strings.Trim(fmt.Sprint(offered.Delivery), "[]"), text.Clip(offered.Description, descriptionShown)}
	}
	return a.printTable([]string{"EVENT", "DELIVERY", "DESCRIPTION"}, rows)
}

func (a *app) rotateSubscription(c *cli.Context) error {
	state, err := a.store()
	if err != nil {
		return err
	}
	audit, err := a.auditor()
	if err != nil {
		return err
	}
	if err := ops.RotateSubscription(c.Context, state, audit, loginName(), c.Args().First()); err != nil {
		return err
	}
	a.say("Rotated. A running serve now gives the server the new secret; the old one is accepted for %.0f minutes.", events.RotationGrace.Minutes())
	return nil
}

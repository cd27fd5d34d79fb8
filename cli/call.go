package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) callCommand() *cli.Command {
	return &cli.Command{
		Name:      "call",
		Usage:     "call a tool as an agent, through the gate",
		ArgsUsage: "AGENT SERVER.TOOL [JSON]",
		Description: `Prints the text of the result, or with --json the whole result. The arguments
are a JSON object; "-" reads it from standard input.

   duduclaw call nova team.memory_search '{"query": "release"}'`,
		Flags:  []cli.Flag{laneFlag(), jsonFlag()},
		Action: a.call,
	}
}

func (a *app) call(c *cli.Context) error {
	agent := c.Args().Get(0)
	server, tool, ok := strings.Cut(policy.CanonicalTool(c.Args().Get(1)), ".")
	if !ok {
		return fmt.Errorf(`%q is not SERVER.TOOL; "duduclaw tools %s" lists the tools`, c.Args().Get(1), agent)
	}
	arguments, err := a.toolArguments(c.Context, c.Args().Get(2))
	if err = errors.Join(err, checkAgent(agent)); err != nil {
		return err
	}
	opener, err := a.opener(a.warningLog())
	if err != nil {
		return err
	}
	pipe := opener.Open(bridge.Target{Agent: agent, Server: server, Lane: laneOf(c), Client: wire.Nobody{}})
	a.onExit(pipe.Close)
	if err := wire.Initialize(c.Context, pipe); err != nil {
		return err
	}
	params := fmt.Appendf(nil, `{"name":%s,"arguments":%s,"_meta":{"progressToken":1}}`, rawjson.Quote(tool), arguments)
	reply := wire.RoundTrip(c.Context, pipe, wire.NewRequest(wire.MethodCallTool, params), &progressPrinter{app: a})
	if err := reply.Err(); err != nil {
		return err
	}
	if c.Bool("json") {
		err = a.printJSON(jsontext.Value(reply.Result))
	} else {
		err = a.printContent(reply.Result)
	}
	if err != nil {
		return fmt.Errorf("the tool ran, but its result cannot be printed: %w", err)
	} else if rawjson.IsTrue(reply.Result, "isError") {
		return errors.New("the tool reported a failure")
	}
	return nil
}

// toolArguments reads the JSON operand of a command.
func (a *app) toolArguments(ctx context.Context, operand string) (arguments []byte, err error) {
	switch operand {
	case "":
		return []byte("{}"), nil
	case "-":
		if arguments, err = a.readText(ctx, "the arguments", wire.MaxMessageSize); err != nil {
			return nil, err
		}
	default:
		arguments = []byte(operand)
	}
	if !rawjson.IsObject(arguments) || !jsontext.Value(arguments).IsValid() {
		return nil, errors.New(`the arguments must be one JSON object with no repeated name, such as '{"query": "release"}'`)
	}
	return arguments, nil
}

func (a *app) printContent(result []byte) error {
	var pieces []string
	for item := range rawjson.Elements(rawjson.Get(result, "content")) {
		if piece, ok := rawjson.Text(rawjson.Get(item, "text")); ok {
			pieces = append(pieces, piece)
		} else {
			pieces = append(pieces, fmt.Sprintf("[%s content; --json shows it]", rawjson.GetText(item, "type")))
		}
	}
	if structured := rawjson.Get(result, "structuredContent"); pieces == nil && structured != nil {
		pieces = []string{string(structured)}
	}
	for _, piece := range pieces {
		if isTerminal(a.stdout) { // a pipe gets the text exactly
			piece = text.Block(piece)
		}
		if _, err := fmt.Fprintln(a.stdout, strings.TrimSuffix(piece, "\n")); err != nil {
			return err
		}
	}
	return nil
}

// A progressPrinter says what a call is waiting for, each time that changes.
type progressPrinter struct {
	wire.Nobody
	app  *app
	last string
}

func (p *progressPrinter) Notify(notification *wire.Message) {
	if message := rawjson.GetText(notification.Params, "message"); notification.Method == wire.NotifyProgress && message != "" && message != p.last {
		p.last = message
		p.app.say("%s", message)
	}
}

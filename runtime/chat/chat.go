// Package chat is the openai-compat runtime: a loop in which a model behind a
// chat-completions endpoint calls an agent's tools through the gate.
package chat

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

const defaultMaxTurns = 20

// A Chat is one model with the tools of one agent.
type Chat struct {
	Model   schema.Model
	Secrets schema.SecretValues
	Servers map[string]wire.Peer // each behind the gate
	Log     *slog.Logger
}

// Run asks the model until it calls no more tools, and writes its last answer to out.
func (c Chat) Run(ctx context.Context, prompt string, out io.Writer) error {
	model, err := newEndpoint(c.Model, c.Secrets)
	if err != nil {
		return err
	}
	tools := listTools(ctx, c.Servers, c.Log)
	messages := [][]byte{fmt.Appendf(nil, `{"role":"user","content":%s}`, rawjson.Quote(prompt))}
	maxTurns := cmp.Or(c.Model.MaxTurns, defaultMaxTurns)
	for turn := 1; ; turn++ {
		choice, err := model.complete(ctx, messages, tools.definitions)
		if err != nil {
			return err
		}
		message, answered := rawjson.Get(choice, "message"), true
		messages = append(messages, message) // as it came: some models need their reasoning back
		for call := range rawjson.Elements(rawjson.Get(message, "tool_calls")) {
			if answered = false; turn == maxTurns {
				return fmt.Errorf("the model was still calling tools after %d turns; raise model.max_turns, or ask for less", maxTurns)
			}
			result := tools.call(ctx, rawjson.Get(call, "function"))
			messages = append(messages, fmt.Appendf(nil, `{"role":"tool","tool_call_id":%s,"content":%s}`,
				rawjson.Quote(rawjson.GetText(call, "id")), rawjson.Quote(result)))
		}
		if answered {
			return writeAnswer(out, choice)
		}
	}
}

func writeAnswer(out io.Writer, choice []byte) error {
	content := rawjson.Get(choice, "message", "content")
	answer, _ := rawjson.Text(content)
	for part := range rawjson.Elements(content) {
		answer += rawjson.GetText(part, "text")
	}
	answer = cmp.Or(answer, rawjson.GetText(choice, "message", "refusal"))
	if _, err := fmt.Fprintln(out, text.Block(strings.TrimSuffix(strings.ReplaceAll(answer, "\r\n", "\n"), "\n"))); err != nil {
		return err
	}
	if reason := rawjson.GetText(choice, "finish_reason"); reason == "length" || reason == "content_filter" {
		return fmt.Errorf("the model's endpoint cut the answer short (%s)", reason)
	}
	return nil
}

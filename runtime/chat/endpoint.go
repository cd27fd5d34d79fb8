package chat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

const (
	answerTimeout = 10 * time.Minute
	maxAnswerSize = 16 << 20
	maxErrorShown = 500
)

// An endpoint is a model that speaks the chat-completions API.
type endpoint struct {
	http            *http.Client
	url, model, key string
	secrets         schema.SecretValues
}

func newEndpoint(model schema.Model, secrets schema.SecretValues) (*endpoint, error) {
	base, errBase := secrets.Resolve(model.BaseURL)
	key, errKey := secrets.Resolve(model.APIKey)
	if err := errors.Join(errBase, errKey); err != nil {
		return nil, err
	}
	client, err := egress.NewClient(egress.Options{URL: base, AllowNetworks: model.AllowNetworks, CAFile: model.CAFile})
	if err != nil {
		return nil, fmt.Errorf("cannot use the model's base_url: %w", err)
	}
	client.CheckRedirect = egress.StayOnOrigin
	address, err := url.JoinPath(base, "chat/completions")
	return &endpoint{client, address, model.Name, key, secrets}, egress.Scrub(err)
}

// complete returns the first choice of the model's next turn.
func (e *endpoint) complete(ctx context.Context, messages, tools [][]byte) ([]byte, error) {
	body := fmt.Appendf(nil, `{"model":%s,"messages":%s}`, rawjson.Quote(e.model), rawjson.Array(messages))
	if len(tools) > 0 { // an empty list is an error to some endpoints
		body = rawjson.Set(body, rawjson.Array(tools), "tools")
	}
	status, answer, err := e.post(ctx, body)
	if err != nil {
		return nil, fmt.Errorf("cannot ask the model: %w", err)
	}
	if !jsontext.Value(answer).IsValid() {
		answer = nil
	}
	for choice := range rawjson.Elements(rawjson.Get(answer, "choices")) {
		if status == http.StatusOK && rawjson.IsObject(rawjson.Get(choice, "message")) {
			return choice, nil
		}
	}
	reason := cmp.Or(rawjson.GetText(answer, "error", "message"), rawjson.GetText(answer, "error"), "no chat completion")
	reason = redact.ForLogs(e.secrets).Replace(reason)
	return nil, fmt.Errorf("the model's endpoint answered HTTP %d: %s; check the agent's model settings", status, text.Clip(text.Line(reason), maxErrorShown))
}

func (e *endpoint) post(ctx context.Context, body []byte) (status int, answer []byte, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("no answer within %v", answerTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, egress.Scrub(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		request.Header.Set("Authorization", "Bearer "+e.key)
	}
	response, err := egress.Do(e.http, request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerSize+1)); len(answer) > maxAnswerSize {
		err = fmt.Errorf("its answer is larger than the limit of %d MiB", maxAnswerSize>>20)
	}
	return response.StatusCode, answer, err
}

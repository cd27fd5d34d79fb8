package wire

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// ParseStrict is Parse for what a client sends. It refuses any message that we
// and a server could read differently. On failure it returns the error reply
// that the sender is owed.
func ParseStrict(data []byte) (m, refusal *Message) {
	m, err := Parse(data)
	if !jsontext.Value(data).IsValid() {
		if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
			return nil, NewError(nil, &Error{Code: CodeParse, Message: "the message is not valid JSON"})
		}
		if m == nil || !m.IsReply() { // no verdict rests on a reply
			return nil, refuse(m, CodeRefused, "refused: the message has a repeated name or invalid Unicode, so a server could read it differently")
		}
	}
	switch {
	case err != nil && jsontext.Value(data).Kind() == '[':
		return nil, refuse(nil, CodeInvalidRequest, "batches are not supported; send one message at a time")
	case err != nil:
		return nil, refuse(&Message{ID: rawjson.Get(data, "id")}, CodeInvalidRequest, "the message has no method, result or error")
	case rawjson.GetText(data, "jsonrpc") != "2.0":
		return nil, refuse(m, CodeInvalidRequest, `jsonrpc must be "2.0"`)
	case m.IsRequest() && !isValidID(m.ID):
		return nil, refuse(nil, CodeInvalidRequest, "a request's id must be a string or a number")
	case (m.Result != nil || m.Error != nil) && rawjson.Get(data, "method") != nil:
		return nil, refuse(m, CodeInvalidRequest, "a message cannot have both a method and an outcome")
	}
	name := lookalike(data, "jsonrpc", "id", "method", "params", "result", "error")
	if name == "" {
		name = lookalike(m.Params, "name", "arguments", "uri", Meta, "requestState", "inputResponses", "notifications")
	}
	if name != "" {
		return nil, refuse(m, CodeRefused, fmt.Sprintf("refused: a member differs from %q only by case, so a server could read the message differently", name))
	}
	return m, nil
}

// lookalike finds a name that some member of object spells in another case,
// which Go's encoding/json would take for the name itself.
func lookalike(object []byte, names ...string) string {
	for member := range rawjson.Members(object) {
		for _, name := range names {
			if string(member.Name) == name {
				break
			}
			if strings.EqualFold(string(member.Name), name) {
				return name
			}
		}
	}
	return ""
}

func isValidID(id []byte) bool {
	kind := jsontext.Value(id).Kind()
	return kind == '"' || kind == '0'
}

func refuse(m *Message, code int, text string) *Message {
	if m != nil && (!isValidID(m.ID) || !jsontext.Value(m.ID).IsValid()) {
		m = nil
	}
	return NewError(m, &Error{Code: code, Message: text})
}

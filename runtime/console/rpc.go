package console

import (
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/runtime/gateway"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema"
)

// codeFailed is the JSON-RPC code of a sound request that could not be carried out.
const codeFailed = -32000

// serveRPC takes a key and never a cookie, so no page can call it in a visitor's name.
func (c *Console) serveRPC(w http.ResponseWriter, r *http.Request) {
	v, done := c.newVisit(w, r)
	defer done()
	person, err := c.Gateway.Authorize(r, schema.RoleMember)
	if err != nil {
		gateway.Refuse(w, err)
		return
	}
	v.admin.Actor, v.role = ops.KeyActor(person.Name), person.Role
	status, reply := v.answer()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(reply.Bytes()) // nobody is left to tell
}

func (v *visit) answer() (status int, _ *wire.Message) {
	body, err := io.ReadAll(v.r.Body)
	if err != nil {
		return http.StatusRequestEntityTooLarge, wire.NewError(nil, &wire.Error{Code: wire.CodeInvalidRequest, Message: "the body is over 1 MiB, or was cut short"})
	}
	request, refused := wire.ParseStrict(body)
	if refused != nil {
		return http.StatusBadRequest, refused
	} else if !request.IsRequest() {
		return http.StatusBadRequest, wire.NewError(nil, &wire.Error{Code: wire.CodeInvalidRequest, Message: "a request needs a method and an id"})
	}
	params := request.Params
	if params == nil {
		params = []byte("{}")
	}
	result, err := v.call(request.Method, params)
	if err == nil {
		if body, err = json.Marshal(result, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)); err == nil {
			return http.StatusOK, wire.NewResult(request, body)
		}
	}
	code := codeFailed
	switch status = statusOf(err); status {
	case http.StatusBadRequest:
		code = wire.CodeInvalidParams
	case http.StatusForbidden, http.StatusServiceUnavailable:
		code = wire.CodeRefused
	case http.StatusNotImplemented:
		status, code = http.StatusNotFound, wire.CodeMethodNotFound
	default:
		status = http.StatusOK
	}
	return status, wire.NewError(request, &wire.Error{Code: code, Message: err.Error()})
}

// submit is a form's way to a method.
func (v *visit) submit() error {
	name := v.r.PathValue("method")
	params, err := formParams(v.r)
	if err != nil {
		return err
	}
	result, err := v.call(name, params)
	if err != nil {
		return err
	}
	answer, changed := result.(outcome)
	if !changed {
		return v.redirect(v.base + v.methods[name].page)
	}
	return v.show("outcome", answer.Message, object{"Outcome": answer, "Back": v.methods[name].page})
}

// formParams gives a form's filled fields as JSON. A field is named PARAM or
// PARAM.MEMBER, after its kind and a colon: text, json, list or headers.
func formParams(r *http.Request) ([]byte, error) {
	if err := r.ParseForm(); err != nil {
		return nil, refusalf(http.StatusBadRequest, "the form is over 1 MiB, or malformed")
	}
	params := object{}
	for field, values := range r.PostForm {
		kind, name, typed := strings.Cut(field, ":")
		if !typed {
			kind, name = "text", field
		}
		if values[0] == "" {
			continue
		}
		value, err := formValue(kind, name, values)
		if err != nil {
			return nil, err
		}
		if outer, member, nested := strings.Cut(name, "."); !nested {
			params[name] = value
		} else if members, started := params[outer].(object); started {
			members[member] = value
		} else {
			params[outer] = object{member: value}
		}
	}
	return json.Marshal(params)
}

func formValue(kind, name string, values []string) (any, error) {
	switch kind {
	case "list":
		return values, nil
	case "json":
		if value := jsontext.Value(strings.TrimSpace(values[0])); value.IsValid() {
			return value, nil
		}
		return nil, refusalf(http.StatusBadRequest, `%s is not JSON; write it like {"severity": "P1"}`, name)
	case "headers":
		headers := object{}
		for line := range strings.Lines(values[0]) {
			if header, value, found := strings.Cut(line, ":"); found {
				headers[strings.TrimSpace(header)] = strings.TrimSpace(value)
			} else if strings.TrimSpace(line) != "" {
				return nil, refusalf(http.StatusBadRequest, "write each header on a line of its own, as Name: value")
			}
		}
		return headers, nil
	}
	return values[0], nil
}

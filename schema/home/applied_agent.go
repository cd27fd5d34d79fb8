package home

import (
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema"
)

// ReadAppliedFor is ReadApplied for a caller that needs only one agent: it may leave out
// the others and the seals, which are nearly all of a large home's file. If that agent
// is not applied it leaves out nothing, so that the caller can suggest another.
func (h *Home) ReadAppliedFor(agent string) (*Applied, error) {
	file, err := os.Open(h.AppliedPath())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var applied Applied
	err = json.UnmarshalRead(file, &applied, json.RejectUnknownMembers(true),
		json.WithUnmarshalers(json.JoinUnmarshalers(onlyMember[schema.Agent](agent), onlyMember[Seal](""))))
	if err != nil || applied.Version != FormatVersion || len(applied.Config.Agents) == 0 {
		return h.ReadApplied() // which also says what is wrong
	}
	return &applied, nil
}

// onlyMember decodes one member of each map of T, and passes over the rest.
func onlyMember[T any](wanted string) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(d *jsontext.Decoder, members *map[string]T) error {
		_, err := d.ReadToken()
		for err == nil && d.PeekKind() != '}' {
			var name jsontext.Token
			if name, err = d.ReadToken(); err == nil && name.String() == wanted {
				var value T
				err = json.UnmarshalDecode(d, &value)
				*members = map[string]T{wanted: value}
			} else if err == nil {
				_, err = d.ReadValue()
			}
		}
		if err == nil {
			_, err = d.ReadToken()
		}
		return err
	})
}

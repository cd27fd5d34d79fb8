package events

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

// How much of a server's list is read.
const (
	maxPages = 10
	maxTypes = 200
)

// ErrNoEvents means that a server does not declare the capability.
var ErrNoEvents = errors.New("the server does not declare that it has events")

// A Catalog is what a server offers.
type Catalog struct {
	Types []Type
	// Partial means that there may be more: the list is too long, or the server gave no usable one.
	Partial bool

	announcesChanges bool
}

// A Type is one kind of event.
type Type struct {
	Name          string            `json:"name"`
	Description   string            `json:"description,omitzero"`
	Delivery      []schema.Delivery `json:"delivery"`
	InputSchema   jsontext.Value    `json:"inputSchema,omitzero"`
	PayloadSchema jsontext.Value    `json:"payloadSchema,omitzero"`
}

// Discover lists what a server offers. It calls nothing of events/* on one without the capability.
func Discover(ctx context.Context, server wire.Peer) (*Catalog, error) {
	discovery, err := call(ctx, server, wire.MethodDiscover, nil)
	if err != nil {
		return nil, err
	}
	capability := rawjson.Get(discovery, "capabilities", "extensions", extension)
	if !rawjson.IsObject(capability) {
		capability = rawjson.Get(discovery, "capabilities", "events")
	}
	if !rawjson.IsObject(capability) {
		return nil, ErrNoEvents
	}
	catalog := &Catalog{Partial: true, announcesChanges: rawjson.IsTrue(capability, "listChanged")}
	err = catalog.read(ctx, server)
	if _, refused := errors.AsType[*refusal](err); err != nil && !refused {
		return nil, err
	}
	return catalog, nil
}

func (c *Catalog) read(ctx context.Context, server wire.Peer) error {
	var params []byte
	for range maxPages {
		page, err := call(ctx, server, methodList, params)
		if err != nil {
			return err
		}
		for element := range rawjson.Elements(rawjson.Get(page, "events")) {
			if len(c.Types) == maxTypes {
				return nil
			}
			var offered Type
			if json.Unmarshal(element, &offered) == nil && offered.Name != "" && c.find(offered.Name) == nil {
				c.Types = append(c.Types, offered)
			}
		}
		next := rawjson.GetText(page, "nextCursor")
		if next == "" {
			c.Partial = len(c.Types) == 0
			return nil
		}
		params = rawjson.Set(nil, rawjson.Quote(next), "cursor")
	}
	return nil
}

func (c *Catalog) find(name string) *Type {
	if i := slices.IndexFunc(c.Types, func(t Type) bool { return t.Name == name }); i >= 0 {
		return &c.Types[i]
	}
	return nil
}

func (c *Catalog) offersPoll(event string) bool {
	offered := c.find(event)
	return offered != nil && slices.Contains(offered.Delivery, schema.DeliveryPoll)
}

// modesFor returns those of the wanted modes that the server may have for an
// event, or why it cannot serve the subscription. What it has not said, it is asked.
func (c *Catalog) modesFor(event string, arguments []byte, wanted []schema.Delivery) ([]schema.Delivery, error) {
	offered := c.find(event)
	if offered == nil && !c.Partial {
		var names []string
		for _, t := range c.Types {
			names = append(names, t.Name)
		}
		return nil, fmt.Errorf("the server has no event %q%s", event, text.DidYouMean(event, names))
	} else if offered == nil {
		return wanted, nil
	}
	if err := offered.check(arguments); err != nil {
		return nil, fmt.Errorf("the arguments do not fit the schema of %q: %w", event, err)
	}
	modes := slices.DeleteFunc(slices.Clone(wanted), func(mode schema.Delivery) bool {
		return len(offered.Delivery) > 0 && !slices.Contains(offered.Delivery, mode)
	})
	if len(modes) == 0 {
		return nil, fmt.Errorf("the server delivers %q by %q, and the subscription can take it by %q", event, offered.Delivery, wanted)
	}
	return modes, nil
}

// check leaves it to the server to judge by a schema that we cannot use.
func (t *Type) check(arguments []byte) error {
	var input jsonschema.Schema
	var value any
	if input.UnmarshalJSON(rawjson.Delete(t.InputSchema, "$schema")) != nil || json.Unmarshal(arguments, &value) != nil {
		return nil
	}
	resolved, err := input.Resolve(nil)
	if err != nil {
		return nil
	}
	return resolved.Validate(value)
}

package wire

import (
	"context"
	"fmt"
	"slices"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// The limits of a paged listing.
const (
	maxPages       = 1000
	maxListingSize = 4 * MaxMessageSize
)

// Gather sends a listing request and follows every page. It returns one reply:
// the first page with the elements of all of them in member, or an error.
func Gather(ctx context.Context, from Peer, request *Message, member string, related Peer) *Message {
	first := RoundTrip(ctx, from, request, related)
	if rawjson.GetText(first.Result, "nextCursor") == "" {
		return first
	}
	var elements [][]byte
	seen, size := map[string]bool{}, 0
	for page := first; ; {
		if page.Error != nil {
			return page
		}
		elements = slices.AppendSeq(elements, rawjson.Elements(rawjson.Get(page.Result, member)))
		cursor := rawjson.GetText(page.Result, "nextCursor")
		switch size += page.Len(); {
		case cursor == "":
			return first.WithResult(rawjson.Set(rawjson.Delete(first.Result, "nextCursor"), rawjson.Array(elements), member))
		case seen[cursor]:
			return NewError(request, fmt.Errorf("the server repeats a cursor of %s, so its list never ends", request.Method))
		case len(seen) == maxPages || size > maxListingSize:
			return NewError(request, fmt.Errorf("the server's answer to %s is over %d pages or %d MiB", request.Method, maxPages, maxListingSize>>20))
		}
		seen[cursor] = true
		page = RoundTrip(ctx, from, request.WithParam(rawjson.Quote(cursor), "cursor"), related)
	}
}

// ListAll is Gather for a request of our own. It returns the elements.
func ListAll(ctx context.Context, from Peer, method, member string, params []byte) ([][]byte, error) {
	reply := Gather(ctx, from, NewRequest(method, params), member, Nobody{})
	return slices.Collect(rawjson.Elements(rawjson.Get(reply.Result, member))), reply.Err()
}

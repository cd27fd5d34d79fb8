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

// ListAll follows every page of a listing and returns the elements of member.
// The params, which may be nil, go with each page.
func ListAll(ctx context.Context, from Peer, method, member string, params []byte) ([][]byte, error) {
	var elements [][]byte
	seen, size := map[string]bool{}, 0
	for range maxPages {
		result, err := Call(ctx, from, method, params)
		if err != nil {
			return nil, err
		}
		elements = slices.AppendSeq(elements, rawjson.Elements(rawjson.Get(result, member)))
		cursor := rawjson.GetText(result, "nextCursor")
		switch size += len(result); {
		case cursor == "":
			return elements, nil
		case seen[cursor]:
			return nil, fmt.Errorf("the server repeats a cursor of %s, so its list never ends", method)
		case size > maxListingSize:
			return nil, fmt.Errorf("the server's answer to %s is over %d MiB", method, maxListingSize>>20)
		}
		seen[cursor] = true
		params = rawjson.Set(params, rawjson.Quote(cursor), "cursor")
	}
	return nil, fmt.Errorf("the server's answer to %s has over %d pages", method, maxPages)
}

package wire

import (
	"context"
	"fmt"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// Initialize opens a session of our own, as a client that offers nothing. The
// pipes of a bridge.Opener take it whatever the era of their server.
func Initialize(ctx context.Context, server Peer) error { return InitializeWith(ctx, server, "{}") }

// InitializeWith is Initialize for a client that claims capabilities, a JSON object.
func InitializeWith(ctx context.Context, server Peer, capabilities string) error {
	params := fmt.Appendf(nil, `{"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"duduclaw","version":%s}}`,
		LegacyVersion, capabilities, rawjson.Quote(schema.Version()))
	if _, err := Call(ctx, server, MethodInitialize, params); err != nil {
		return err
	}
	server.Notify(NewNotification(NotifyInitialized, nil))
	return nil
}

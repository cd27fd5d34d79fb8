package wire

import (
	"context"
	"fmt"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// Ourselves is duduclaw's clientInfo or serverInfo.
func Ourselves() []byte {
	return rawjson.Set([]byte(`{"name":"duduclaw"}`), rawjson.Quote(schema.Version()), "version")
}

// Initialize opens a session of our own, as a client that offers nothing. The
// pipes of a bridge.Opener take it whatever the era of their server.
func Initialize(ctx context.Context, server Peer) error { return InitializeWith(ctx, server, "{}") }

// InitializeWith is Initialize for a client that claims capabilities, a JSON object.
func InitializeWith(ctx context.Context, server Peer, capabilities string) error {
	params := fmt.Appendf(nil, `{"protocolVersion":%q,"capabilities":%s,"clientInfo":%s}`, LegacyVersion, capabilities, Ourselves())
	if _, err := Call(ctx, server, MethodInitialize, params); err != nil {
		return err
	}
	server.Notify(NewNotification(NotifyInitialized, nil))
	return nil
}

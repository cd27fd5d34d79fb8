package wire

import "duduclaw.dev/duduclaw/schema/rawjson"

// The newest protocol revision of each era.
const (
	LegacyVersion = "2025-11-25"
	ModernVersion = "2026-07-28"
)

// The MCP methods that duduclaw acts on.
const (
	MethodInitialize            = "initialize"
	MethodDiscover              = "server/discover"
	MethodPing                  = "ping"
	MethodListTools             = "tools/list"
	MethodCallTool              = "tools/call"
	MethodListPrompts           = "prompts/list"
	MethodGetPrompt             = "prompts/get"
	MethodListResources         = "resources/list"
	MethodListResourceTemplates = "resources/templates/list"
	MethodReadResource          = "resources/read"
	MethodSubscribe             = "resources/subscribe"
	MethodUnsubscribe           = "resources/unsubscribe"
	MethodComplete              = "completion/complete"
	MethodSetLogLevel           = "logging/setLevel"
	MethodListen                = "subscriptions/listen"
	MethodElicit                = "elicitation/create"
	MethodSample                = "sampling/createMessage"
	MethodListRoots             = "roots/list"

	NotifyInitialized      = "notifications/initialized"
	NotifyCancelled        = "notifications/cancelled"
	NotifyProgress         = "notifications/progress"
	NotifyLog              = "notifications/message"
	NotifyToolsChanged     = "notifications/tools/list_changed"
	NotifyPromptsChanged   = "notifications/prompts/list_changed"
	NotifyResourcesChanged = "notifications/resources/list_changed"
	NotifyResourceUpdated  = "notifications/resources/updated"
	NotifyRootsChanged     = "notifications/roots/list_changed"
	NotifyAcknowledged     = "notifications/subscriptions/acknowledged"
)

// Meta is the member of params or a result that holds the keys below.
const Meta = "_meta"

// The keys of _meta.
const (
	MetaProgressToken      = "progressToken"
	MetaProtocolVersion    = "io.modelcontextprotocol/protocolVersion"
	MetaClientInfo         = "io.modelcontextprotocol/clientInfo"
	MetaClientCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaServerInfo         = "io.modelcontextprotocol/serverInfo"
	MetaLogLevel           = "io.modelcontextprotocol/logLevel"
	MetaSubscriptionID     = "io.modelcontextprotocol/subscriptionId"
)

// IsModern reports whether a request is of the era in which each names its revision.
func (m *Message) IsModern() bool { return rawjson.Get(m.Params, Meta, MetaProtocolVersion) != nil }

// NeedsInput reports whether a reply asks for the request to be sent again with input.
func (m *Message) NeedsInput() bool {
	return rawjson.GetText(m.Result, "resultType") == "input_required"
}

// NewListenEnd makes the reply with which a subscriptions/listen ends in good order.
func NewListenEnd(listen *Message) *Message {
	return NewResult(listen, rawjson.Set([]byte(`{"resultType":"complete"}`), listen.ID, Meta, MetaSubscriptionID))
}

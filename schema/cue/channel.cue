package schema

#Config: {
	// Places that messages can be sent to.
	channels?: [#Name]: #Channel
}

#Agent: {
	// The channel that is told when a call waits for approval.
	approval_channel?: #ChannelName
}

// A channel is a place that messages can be sent to.
#Channel: {
	// The URL to post to.
	webhook?: #Value
}

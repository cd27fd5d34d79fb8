package schema

#Agent: {
	// The events that the agent receives.
	subscriptions?: [#Name]: #Subscription
}

// A subscription asks a server for one kind of event.
#Subscription: {
	// The server, which the agent must be granted.
	server!: #ServerName
	// The event's name, as `duduclaw events discover` lists it.
	event!: #Text
	// Which of those events to send, as the event's schema describes. At most 4 KiB.
	arguments?: {...}
	// How events get here. `"auto"` takes a webhook where it can, else push, else poll.
	delivery?: *"auto" | "webhook" | "poll" | "push"
	// The lane of the work that an event starts.
	lane?: *"explore" | "normal"
	// How old an event may be and still be fetched after an outage, from `"1s"` to the default of `"7d"`.
	max_age?: #Duration
}

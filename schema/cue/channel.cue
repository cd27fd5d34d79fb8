package schema

#Config: {
	// Places that messages can be sent to.
	channels?: [#Name]: #Channel

	// Markdown files that agents can read through the toolbox.
	skills?: [#Name]: #Skill
}

#Agent: {
	// The channel that is told when a call waits for approval.
	approval_channel?: #ChannelName
}

// A channel is a place that messages can be sent to.
#Channel: {
	// The URL to post to.
	webhook!: #Value

	// The body to post. The default is "slack" or "discord" on their hosts, and otherwise "plain".
	format?: "plain" | "slack" | "discord"

	// Private ranges or addresses at which the webhook may be reached.
	allow_networks?: [...string]

	// PEM certificates to trust beside the system's.
	ca_file?: #Path
}

// A skill is a set of instructions for agents.
#Skill: {
	// A Markdown file of at most 256 KiB.
	file!: #Path

	// What the skill is for, as skill_list shows it.
	description?: string
}

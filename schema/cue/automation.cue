package schema

#Config: {
	// What events start.
	automations?: [#Name]: #Automation
	// The bounds of the queue of work.
	work?: #Work
}

#Agent: {
	// The agent's standing objectives.
	responsibilities?: [#Name]: #Responsibility
	// The agents that this one may hand work to with `send_to_agent`, each as `name: {}`.
	delegates_to?: [#AgentName]: {}
}

// An automation has one of `delegate`, `run_skill` and `notify`.
#Automation: {
	// A condition on the event's `server`, `name`, `agent_id`, `subscription`, `lane`, `suspicious` and `data.*`. The default is every event.
	when?: #Condition
	// Runs an agent on a prompt.
	delegate?: #Delegate
	// Runs an agent on a skill.
	run_skill?: #RunSkill
	// Posts to a channel.
	notify?: #Notify
	// Whether a person must approve each firing.
	require_approval?: *false | bool
}

// A headless run of an agent, in the event's lane.
#Delegate: {
	// The agent to run.
	agent!: #AgentName
	// What to do. `{data.title}` stands for that field of the event.
	prompt!: #Text
}

// A headless run of an agent on a skill's text, in the event's lane.
#RunSkill: {
	// The agent to run.
	agent!: #AgentName
	// A name under `skills`.
	skill!: string @ref(skills)
}

// A message to a channel.
#Notify: {
	// The channel to post to.
	channel!: #ChannelName
	// The message. `{data.title}` stands for that field of the event.
	text!: #Text
}

// A responsibility is a standing objective. It has `schedule`, `when`, or both.
#Responsibility: {
	// What the agent is to see to.
	objective!: #Text
	// How the agent can tell that a run has done its job.
	acceptance?: #Text
	// The times at which it wakes.
	schedule?: #Schedule
	// Which of the agent's own normal-lane events wake it. The default is none.
	when?: #Condition
	// When it ends: a date, which stands for its start in UTC, or an RFC 3339 time.
	stop_at!: #Text
	// The least time between the starts of two runs. The default and minimum is `"5m"`.
	min_wake_interval?: #Duration
	// The most runs in any 24 hours.
	max_runs_per_day?: *96 | int & >=1 & <=288
	// How many failures in a row pause it.
	max_consecutive_failures?: *3 | int & >=1
	// Replaces `work.timeout` for its runs.
	timeout?: #Duration
}

// A schedule is a set of times.
#Schedule: {
	// Minute, hour, day, month and weekday, or a word such as `"@daily"`.
	cron!: #Text
	// The zone of those times, such as `"Asia/Taipei"`. The default is UTC.
	timezone?: #Text
}

// The bounds of the queue of work.
#Work: {
	// How many agents one `serve` runs at once.
	concurrency?: *4 | int & >=1 & <=256
	// How long an agent's run may take. The default is `"30m"`.
	timeout?: #Duration
	// How long a firing waits for its approval. The default is `"1d"`.
	approval_timeout?: #Duration
}

#Test: {
	// A sample event, in place of a call.
	event?: #SampleEvent
	// Exactly the automations that the event must fire, in any order. `[]` is none.
	fires?: [...#AutomationName]
}

// A name under `automations`.
#AutomationName: string @ref(automations)

// A sample event stands for one that a subscription might receive.
#SampleEvent: {
	// The event's name.
	name!: #Text
	// The server that sent it.
	server?: #ServerName
	// The agent that subscribed.
	agent_id?: #AgentName
	// The subscription's name.
	subscription?: #Name
	// The subscription's lane.
	lane?: *"explore" | "normal"
	// Whether its data looked like prompt injection.
	suspicious?: *false | bool
	// What the server said.
	data?: {...}
}

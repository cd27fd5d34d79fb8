CREATE TABLE subscriptions (
	id       TEXT PRIMARY KEY,
	digest   TEXT NOT NULL UNIQUE, -- of what was declared
	agent    TEXT NOT NULL,
	name     TEXT NOT NULL,
	driver   TEXT NOT NULL DEFAULT '', -- the replica that polls, streams or refreshes it
	nudges   BIGINT NOT NULL DEFAULT 0, -- counts the times that the driver was given something to do
	position BYTEA, -- the server's cursor, as JSON
	secrets  BYTEA, -- sealed
	record   BYTEA NOT NULL -- the rest, as JSON
);

-- The running replicas that declare subscriptions.
CREATE TABLE subscribers (
	replica  TEXT PRIMARY KEY,
	seen_at  BIGINT NOT NULL,
	declares TEXT NOT NULL -- digests, with spaces between
);

-- Events outlive their subscription.
CREATE TABLE events (
	seq             {{.Serial}},
	subscription_id TEXT NOT NULL,
	event_id        TEXT NOT NULL,
	message_id      TEXT, -- the webhook-id
	agent           TEXT NOT NULL,
	subscription    TEXT NOT NULL,
	server          TEXT NOT NULL,
	name            TEXT NOT NULL,
	lane            TEXT NOT NULL,
	occurred_at     BIGINT NOT NULL,
	received_at     BIGINT NOT NULL,
	suspicious      BOOLEAN NOT NULL,
	truncated       BOOLEAN NOT NULL,
	data            BYTEA NOT NULL,
	UNIQUE (subscription_id, event_id)
);
CREATE UNIQUE INDEX events_by_message ON events (subscription_id, message_id) WHERE message_id IS NOT NULL;
CREATE INDEX events_by_agent ON events (agent, seq);
CREATE INDEX suspicious_events ON events (seq) WHERE suspicious;

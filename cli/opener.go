package cli

import (
	"log/slog"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/compiler/credential"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/toolbox"
	"duduclaw.dev/duduclaw/schema/policy"
)

// opener wires the bridge to the home's store, which stays closed until a call needs it.
func (a *app) opener(log *slog.Logger) (*bridge.Opener, error) {
	broker, err := a.approvals(log)
	if err != nil {
		return nil, err
	}
	h, state := broker.Home, broker.Store
	return &bridge.Opener{
		Home: h, Log: log, Audit: broker.Audit, Approvals: broker, Vault: state, SignIns: state,
		Toolbox: func(agent string, lane policy.Lane) wire.Pipe { return toolbox.New(h, state, agent, lane) },

		FindCredentials: credential.InVariables,
		RereadBearer:    (&ops.Rereader{Home: h}).Bearer,
	}, nil
}

// warningLog is the log of a command that prints a result: only what went wrong.
func (a *app) warningLog() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

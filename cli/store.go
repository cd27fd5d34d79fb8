package cli

import (
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// store is the home's store, which is opened by the first call that needs it.
func (a *app) store() (*store.Store, error) {
	h, err := a.home()
	if err != nil {
		return nil, err
	}
	if a.state == nil {
		a.state = store.New(h)
		a.onExit(a.state.Close)
	}
	return a.state, nil
}

// auditor writes to the home's audit log.
func (a *app) auditor() (*home.AuditLog, error) {
	h, err := a.home()
	if err != nil {
		return nil, err
	}
	if a.audit == nil {
		a.audit = h.AuditLog()
		a.onExit(a.audit.Close)
	}
	return a.audit, nil
}

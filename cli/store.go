package cli

import (
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// store is the home's store, which is opened by the first call that needs it.
// Each call makes another, so a command asks once and hands it on.
func (a *app) store() (*store.Store, error) {
	h, err := a.home()
	if err != nil {
		return nil, err
	}
	s := store.New(h)
	a.onExit(s.Close)
	return s, nil
}

// auditor writes to the home's audit log.
func (a *app) auditor() (home.Auditor, error) {
	h, err := a.home()
	if err != nil {
		return nil, err
	}
	log := h.AuditLog()
	a.onExit(log.Close)
	return log, nil
}

package reconcile

import (
	"context"
	"time"
)

// A State sums up how a resource is doing.
type State string

// The states.
const (
	Ready       State = "Ready"
	Reconciling State = "Reconciling"
	NeedsLogin  State = "NeedsLogin"
	Stalled     State = "Stalled"
)

// IsStuck reports whether a resource in this state may need an operator.
func (s State) IsStuck() bool { return s == NeedsLogin || s == Stalled }

// A Condition is what a reconciler last found out about one resource.
type Condition struct {
	Kind     string    `json:"kind"`
	Key      string    `json:"key"`
	State    State     `json:"state"`
	Reason   string    `json:"reason,omitzero"`
	Fix      string    `json:"fix,omitzero"`
	Revision string    `json:"revision,omitzero"` // of the config that it saw
	Since    time.Time `json:"since,omitzero"`    // when it entered this state
}

// A Ledger keeps conditions where other processes can read them.
type Ledger interface {
	// Conditions lists those of one kind, or all if kind is empty.
	Conditions(ctx context.Context, kind string) ([]Condition, error)
	// SaveConditions writes them all at once. One with no State is deleted.
	SaveConditions(ctx context.Context, conditions []Condition) error
}

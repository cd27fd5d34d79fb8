package gate

import (
	"context"
	"time"

	"duduclaw.dev/duduclaw/schema/policy"
)

// Approvals asks a person about held calls.
type Approvals interface {
	// Await records a request and waits for its outcome. When ctx ends first,
	// it withdraws the request, so that nobody approves a call that is gone.
	Await(ctx context.Context, request ApprovalRequest) (Answer, error)
}

// An ApprovalRequest is one held call.
type ApprovalRequest struct {
	ID        string
	Agent     string
	Server    string
	Tool      string // or the method, for a resource or prompt
	Lane      policy.Lane
	Decision  policy.Decision
	Arguments []byte // JSON; it may hold secrets, so it is stored sealed
	Expires   time.Time
}

// An Answer is how a request for approval ended.
type Answer struct {
	Outcome Outcome
	By      string // who decided, if anyone did
}

// An Outcome is the final state of a request for approval.
type Outcome string

// The outcomes.
const (
	Approved  Outcome = "approved"
	Denied    Outcome = "denied"
	Expired   Outcome = "expired"
	Cancelled Outcome = "cancelled"
)

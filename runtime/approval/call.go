package approval

import (
	"context"
	"errors"
	"fmt"
	"time"

	"duduclaw.dev/duduclaw/bridge/gate"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/text"
)

// KindToolCall is the kind of a call that the gate holds.
const KindToolCall = "tool_call"

// holderLock is held for as long as a call waits, so that its death shows.
func holderLock(id string) string { return "approval/" + id }

// Await implements gate.Approvals.
func (b *Broker) Await(ctx context.Context, call gate.ApprovalRequest) (gate.Answer, error) {
	tool := text.Clip(text.Line(call.Tool), 200)
	ended, err := b.hold(ctx, store.Approval{
		ID: call.ID, Kind: KindToolCall, Agent: call.Agent, Server: call.Server, Tool: tool,
		Effect: string(call.Decision.Effect), Rule: call.Decision.Rule, Lane: string(call.Lane),
		Summary:   fmt.Sprintf("%s wants to call %s.%s", call.Agent, call.Server, tool),
		Arguments: call.Arguments, Held: true, ExpiresAt: call.Expires,
	})
	if err != nil {
		if ctx.Err() == nil {
			b.Log.Error("cannot ask for approval, so the call is refused", "id", call.ID, "error", err)
		}
		return gate.Answer{}, err
	}
	return gate.Answer{Outcome: gate.Outcome(ended.Status), By: ended.DecidedBy}, nil
}

func (b *Broker) hold(ctx context.Context, request store.Approval) (store.Approval, error) {
	lock, err := b.Store.Lock(ctx, holderLock(request.ID))
	if err != nil {
		return request, err
	}
	defer lock.Release()
	ctx = lock.Context()
	if added, err := b.add(ctx, request); err != nil {
		return request, err
	} else if !added {
		return request, errors.New("the approval's id is taken") // an earlier answer must not count again
	}
	go b.announce(ctx, request)
	ended, err := b.Wait(ctx, request.ID)
	if err != nil {
		withdrawing, stop := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer stop()
		_, _ = b.Store.EndApproval(withdrawing, request.ID, store.ApprovalCancelled, "") // the free lock says as much
	}
	return ended, err
}

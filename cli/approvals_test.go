package cli_test

import (
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/cli/rig"
)

func approvalsHold(r *rig.Rig, content string) (call *rig.Process, id string) {
	r.T.Helper()
	call = r.Start("call", "nova", "team.memory_store", `{"content":"`+content+`"}`)
	var pending []struct{ ID string }
	for deadline := time.Now().Add(rig.Patience); len(pending) == 0; time.Sleep(20 * time.Millisecond) {
		if r.JSON(&pending, "approvals", "list"); time.Now().After(deadline) {
			r.T.Fatal("the call was not held")
		}
	}
	return call, pending[0].ID
}

func TestApprovalsDecideHeldCalls(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `
		servers: team: preset: "toolbox"
		agents: nova: {servers: team: {}, action_rules: ask_first: {effect: "modify", verdict: "ask"}}`)
	r.Apply()

	call, id := approvalsHold(r, "note approved")
	if listed := r.Run("approvals", "list"); !strings.Contains(listed, `{"content":"note approved"}`) {
		t.Errorf("the list lacks the arguments: %s", listed)
	}
	agent := *r
	agent.Env = append([]string{"DUDUCLAW_AGENT_ID=nova"}, r.Env...)
	if agent.Try("", "approvals", "approve", id).Status == 0 || strings.Contains(agent.Run("approvals", "list"), "note approved") {
		t.Error("an agent could decide, or read the arguments")
	}
	r.Run("approvals", "approve", id)
	<-call.Exited

	call, id = approvalsHold(r, "note denied")
	r.Run("approvals", "deny", id)
	<-call.Exited

	call, id = approvalsHold(r, "note killed")
	call.Kill()
	if result := r.Try("", "approvals", "approve", id); result.Status != 1 || !strings.Contains(result.Stderr, "cancelled") {
		t.Errorf("approving a dead call gave %+v", result)
	}

	found := r.Run("call", "nova", "team.memory_search", `{"query":"note"}`)
	if !strings.Contains(found, "approved") || strings.Contains(found, "denied") || strings.Contains(found, "killed") {
		t.Errorf("stored: %s", found)
	}
	var decisions []struct{ Outcome, Actor string }
	r.JSON(&decisions, "audit", "--event", "approval_decided", "--since", "1h")
	if len(decisions) != 2 || decisions[0].Outcome != "approved" || decisions[1].Outcome != "denied" || decisions[1].Actor == "" {
		t.Errorf("audited: %+v", decisions)
	}
	if log := r.Run("audit", "--limit", "0"); !strings.Contains(log, "tool=memory_search") || strings.Contains(log, "note ") {
		t.Errorf("audit: %s", log)
	}
}

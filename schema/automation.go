package schema

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a schedule means the same on a host with no zone files

	"github.com/robfig/cron/v3"

	"duduclaw.dev/duduclaw/schema/policy"
)

// An Automation starts work when an event matches. It has one of Delegate, RunSkill and Notify.
type Automation struct {
	When            *policy.Condition `json:"when,omitzero"` // nil matches every event
	Delegate        *Delegate         `json:"delegate,omitzero"`
	RunSkill        *RunSkill         `json:"run_skill,omitzero"`
	Notify          *Notify           `json:"notify,omitzero"`
	RequireApproval bool              `json:"require_approval,omitzero"`
}

// Delegate runs an agent on a prompt.
type Delegate struct {
	Agent  string   `json:"agent"`
	Prompt Template `json:"prompt"`
}

// RunSkill runs an agent on a skill's text.
type RunSkill struct {
	Agent string `json:"agent"`
	Skill string `json:"skill"`
}

// Notify posts to a channel.
type Notify struct {
	Channel string   `json:"channel"`
	Text    Template `json:"text"`
}

// Action gives the name of the automation's action, and the agent or channel that it is for.
func (a Automation) Action() (action, agent, channel string) {
	switch {
	case a.Delegate != nil:
		return "delegate", a.Delegate.Agent, ""
	case a.RunSkill != nil:
		return "run_skill", a.RunSkill.Agent, ""
	case a.Notify != nil:
		return "notify", "", a.Notify.Channel
	}
	return "", "", ""
}

// MinWakeInterval is the least, and the default, time between the starts of a responsibility's runs.
const MinWakeInterval = 5 * time.Minute

// A Responsibility is a standing objective of an agent.
type Responsibility struct {
	Objective              string            `json:"objective"`
	Acceptance             string            `json:"acceptance,omitzero"`
	Schedule               *Schedule         `json:"schedule,omitzero"`
	When                   *policy.Condition `json:"when,omitzero"` // nil means that no event wakes it
	StopAt                 string            `json:"stop_at"`
	MinWakeInterval        *Duration         `json:"min_wake_interval,omitzero"`
	MaxRunsPerDay          int               `json:"max_runs_per_day,omitzero"`
	MaxConsecutiveFailures int               `json:"max_consecutive_failures,omitzero"`
	Timeout                *Duration         `json:"timeout,omitzero"`
}

// End is the moment of StopAt. A date alone stands for its start, in UTC.
func (r Responsibility) End() (time.Time, error) {
	if end, err := parseMoment(r.StopAt); err == nil {
		return end, nil
	}
	return time.Time{}, errors.New(`this is no date; write it like "2030-06-30" or "2030-06-30T18:00:00+08:00"`)
}

// A Schedule says when a responsibility wakes.
type Schedule struct {
	Cron     string `json:"cron"`
	Timezone string `json:"timezone,omitzero"`
}

// Next is the first time after t that the schedule names.
func (s Schedule) Next(t time.Time) (time.Time, error) {
	zone := cmp.Or(s.Timezone, "UTC")
	if _, err := time.LoadLocation(zone); err != nil || zone == "Local" {
		return t, fmt.Errorf(`there is no time zone %q; write it like "Asia/Taipei"`, zone)
	}
	schedule, err := cron.ParseStandard("CRON_TZ=" + zone + " " + strings.TrimSpace(s.Cron))
	if err != nil {
		return t, fmt.Errorf(`%w; write minute, hour, day, month and weekday, like "0 9 * * mon-fri"`, err)
	}
	if t = schedule.Next(t); t.IsZero() {
		return t, errors.New("the day that this names never comes; correct the day or the month")
	}
	return t, nil
}

// Work bounds the queue of work.
type Work struct {
	Concurrency     int       `json:"concurrency,omitzero"`
	Timeout         *Duration `json:"timeout,omitzero"`
	ApprovalTimeout *Duration `json:"approval_timeout,omitzero"`
}

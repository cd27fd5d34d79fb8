package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/permission"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

// A Report is the outcome of a config's tests.
type Report struct {
	Config string    `json:"config"`
	Passed int       `json:"passed"`
	Failed int       `json:"failed"`
	Tests  []Outcome `json:"tests"` // by title
}

// An Outcome is that of one test.
type Outcome struct {
	Title    string        `json:"title"`
	Passed   bool          `json:"passed"`
	Agents   int           `json:"agents,omitzero"`   // how many it was run for
	Position load.Position `json:"position,omitzero"` // of a test that failed
	Failures []Failure     `json:"failures,omitempty"`
}

// A Failure is one way in which a test failed, and the agents that it did so for.
type Failure struct {
	Message   string        `json:"message"`
	Agents    []string      `json:"agents,omitempty"`
	Expected  string        `json:"expected,omitzero"`
	Actual    string        `json:"actual,omitzero"`
	DecidedBy string        `json:"decided_by,omitzero"`
	Position  load.Position `json:"position,omitzero"` // of what decided
}

// RequireTests returns an error that shows each failure, if there is one.
func RequireTests(loaded *load.Result) error {
	report, err := RunTests(loaded)
	if err != nil || report.Failed == 0 {
		return err
	}
	return fmt.Errorf("the config's tests fail; correct the config or the test\n\n%s", strings.TrimSpace(report.Text(false)))
}

// RunTests runs every test of a config.
func RunTests(loaded *load.Result) (*Report, error) {
	config := loaded.Config
	r := &runner{loaded: loaded, agents: slices.Sorted(maps.Keys(config.Agents)), judges: map[string]*policy.Judge{}}
	report := &Report{Config: config.Name}
	for _, title := range slices.Sorted(maps.Keys(config.Tests)) {
		outcome, err := r.run(config.Tests[title])
		if err != nil {
			return nil, err
		}
		if outcome.Title, outcome.Passed = title, len(outcome.Failures) == 0; outcome.Passed {
			report.Passed++
		} else {
			report.Failed++
			outcome.Position = loaded.Position("tests", title)
		}
		report.Tests = append(report.Tests, outcome)
	}
	return report, nil
}

type runner struct {
	loaded *load.Result
	agents []string
	judges map[string]*policy.Judge // by agent
}

// run picks the kind of test by its fields.
func (r *runner) run(test schema.Test) (Outcome, error) {
	if test.Event != nil {
		return r.runAutomationTest(test)
	}
	return r.runVerdictTest(test)
}

func (r *runner) runVerdictTest(test schema.Test) (outcome Outcome, _ error) {
	s := situate(r.loaded, Question{Tool: test.Tool, Arguments: test.Arguments, Annotations: test.Annotations, Lane: test.Lane})
	agents := []string{test.Agent}
	if test.Agent == schema.EveryAgent {
		agents = slices.DeleteFunc(slices.Clone(r.agents), func(agent string) bool {
			_, granted := r.loaded.Config.Agents[agent].Servers[s.call.Server]
			return !granted
		})
	}
	switch {
	case len(agents) == 0:
		return Outcome{Failures: []Failure{{Message: fmt.Sprintf("the test matches no agent, as none was granted %s", s.call.Server)}}}, nil
	case s.absent != "":
		return Outcome{Failures: []Failure{{Message: s.absent}}}, nil
	}
	outcome.Agents = len(agents)
	known := map[string]int{} // agents that fail alike share a failure
	for _, agent := range agents {
		judge, err := r.judge(agent)
		if err != nil {
			return Outcome{}, err
		}
		decision := judge.Decide(s.call)
		if decision.Verdict == test.Expect {
			continue
		}
		failure := r.describe(test, s, agent, decision)
		i, seen := known[failure.Message]
		if !seen {
			i = len(outcome.Failures)
			known[failure.Message], outcome.Failures = i, append(outcome.Failures, failure)
		}
		outcome.Failures[i].Agents = append(outcome.Failures[i].Agents, agent)
	}
	return outcome, nil
}

func (r *runner) judge(agent string) (judge *policy.Judge, err error) {
	if judge = r.judges[agent]; judge == nil {
		judge, err = policy.Compile(r.loaded.Config.PolicyOf(agent))
		r.judges[agent] = judge
	}
	return judge, err
}

func (r *runner) describe(test schema.Test, s situation, agent string, decision policy.Decision) Failure {
	f := Failure{Expected: string(test.Expect), Actual: string(decision.Verdict), DecidedBy: decision.DecidedBy()}
	f.Message = fmt.Sprintf("%s (%s): expected %s, got %s by %s", test.Tool, decision.Effect, f.Expected, f.Actual, f.DecidedBy)
	if f.Position = positionOf(r.loaded, agent, decision.Basis, decision.Rule); f.Position.File != "" {
		f.Message += " at " + f.Position.String()
	}
	if len(s.caveats(r.judges[agent])) > 0 {
		f.Message += `; the tool's annotations are not known, so run "duduclaw lock", or give them in the test`
	}
	return f
}

// line is a failure in one line, with its agents.
func (f Failure) line() string {
	if len(f.Agents) == 0 {
		return text.Line(f.Message)
	}
	return text.Line(permission.NameAgents(f.Agents) + ": " + f.Message)
}

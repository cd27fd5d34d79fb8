//go:build interop

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// TestClientConformance has the official suite judge mcp-remote-bridge as a
// client, one scenario at a time, so that a warning or a failed client fails.
// Run one with: just interop -run ClientConformance/2026-07-28/auth-basic-cimd
func TestClientConformance(t *testing.T) {
	for revision, want := range map[string]int{"2025-11-25": 18, "2026-07-28": 32} {
		t.Run(revision, func(t *testing.T) {
			scenarios := scoredClientScenarios(t, revision)
			if len(scenarios) != want {
				t.Fatalf("the suite scores %d client scenarios, want %d", len(scenarios), want)
			}
			for _, scenario := range scenarios {
				runClientScenario(t, scenario, "--spec-version", revision)
			}
		})
	}
	t.Run("extensions", func(t *testing.T) {
		runClientScenario(t, "auth/client-credentials-basic")
		runClientScenario(t, "auth/client-credentials-jwt")
	})
}

func scoredClientScenarios(t *testing.T, revision string) (scenarios []string) {
	output, err := exec.Command("conformance", "list", "--requirements", revision).Output()
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(output), "Client scenarios")
	section, _, _ = strings.Cut(section, "\n\n")
	for _, item := range regexp.MustCompile(`(?m)^  - (\S+)`).FindAllStringSubmatch(section, -1) {
		scenarios = append(scenarios, item[1])
	}
	return scenarios
}

func runClientScenario(t *testing.T, scenario string, flags ...string) {
	t.Run(strings.ReplaceAll(scenario, "/", "-"), func(t *testing.T) {
		t.Parallel()
		self, err := os.Executable()
		if err != nil {
			t.Fatal(err)
		}
		results := t.TempDir()
		suite := exec.Command("conformance", "client", "--scenario", scenario, "--output-dir", results, "--timeout", "120000",
			"--command", self+" -test.run=^TestConformanceDriver$")
		suite.Args = append(suite.Args, flags...)
		suite.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "NO_COLOR=1"}
		output, err := suite.CombinedOutput()
		if statuses := clientCheckStatuses(t, results); err != nil || statuses["SUCCESS"] == 0 || statuses["FAILURE"]+statuses["WARNING"] > 0 {
			t.Errorf("%v, checks %v\n%s", err, statuses, output)
		}
	})
}

// clientCheckStatuses counts the outcomes, as a client that does nothing fails no check.
func clientCheckStatuses(t *testing.T, results string) map[string]int {
	plain, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
	nested, _ := filepath.Glob(filepath.Join(results, "*", "*", "checks.json"))
	statuses := map[string]int{}
	for _, path := range append(plain, nested...) {
		var checks []struct {
			Status string `json:"status"`
		}
		if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &checks) != nil {
			t.Fatalf("cannot read %s", path)
		}
		for _, check := range checks {
			statuses[check.Status]++
		}
	}
	return statuses
}

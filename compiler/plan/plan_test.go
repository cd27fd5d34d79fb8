package plan

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testOptions gives agents a secret whose command answers differently each time.
func testOptions(t testing.TB, agents int) Options {
	h, err := home.Locate(t.TempDir())
	check(t, err)
	config := &schema.Config{
		Name:    "acme",
		Secrets: map[string]schema.Secret{"token": {Command: []string{"sh", "-c", "printf x >> runs; cat runs"}}},
		Servers: map[string]schema.Server{"up": {Command: "up", Args: []schema.Value{{Secret: "token"}}}},
		Agents:  map[string]schema.Agent{},
	}
	for i := range agents {
		config.Agents[fmt.Sprint("a", i)] = schema.Agent{Servers: map[string]schema.Grant{"up": {}}}
	}
	return Options{Home: h, Binary: clients.Binary{Path: "/bin/duduclaw"}, ConfigDir: t.TempDir(), Config: config}
}

func planFor(t testing.TB, options Options) *Plan {
	t.Helper()
	p, err := Make(t.Context(), options)
	check(t, err)
	return p
}

func TestRepairAndKeptValuesRunNoCommand(t *testing.T) {
	options := testOptions(t, 70) // enough to be flushed in bulk
	check(t, planFor(t, options).Execute(t.Context()))
	if options.KeepCommandValues = true; !planFor(t, options).Empty() {
		t.Error("the command ran again")
	}
	check(t, os.RemoveAll(options.Home.AgentDir("a1")))
	repair := planFor(t, Options{Home: options.Home, Binary: options.Binary})
	check(t, repair.Execute(t.Context()))
	bundle, err := options.Home.ReadBundle("a1")
	check(t, err)
	if repair.Summary != (Summary{Repair: 3}) || bundle.Secrets["token"] != "x" || !planFor(t, options).Empty() {
		t.Errorf("the repair was %+v, and left %+v", repair.Summary, bundle)
	}
}

func TestRepairRefusesTheSecretsOfAnUnfinishedApply(t *testing.T) {
	options := testOptions(t, 1)
	check(t, planFor(t, options).Execute(t.Context()))
	record, err := os.ReadFile(options.Home.AppliedPath())
	check(t, err)
	check(t, planFor(t, options).Execute(t.Context()))
	check(t, home.WriteFile(options.Home.AppliedPath(), record))
	if _, err := Make(t.Context(), Options{Home: options.Home, Binary: options.Binary}); err == nil {
		t.Error("the old config would get the new secret")
	}
}

func TestAPlanOvertakenIsStale(t *testing.T) {
	options := testOptions(t, 1)
	first, second := planFor(t, options), planFor(t, options)
	check(t, first.Execute(t.Context()))
	if err := second.Execute(t.Context()); !errors.Is(err, ErrStale) {
		t.Errorf("got %v", err)
	}
}

func TestKeptValuesOutlastADaemonsEnvironment(t *testing.T) {
	options := testOptions(t, 1)
	options.Config.Secrets["token"] = schema.Secret{Env: "PLAN_TOKEN"}
	t.Setenv("PLAN_TOKEN", "rotated")
	check(t, planFor(t, options).Execute(t.Context()))
	t.Setenv("PLAN_TOKEN", "old")
	if options.KeepCommandValues = true; !planFor(t, options).Empty() {
		t.Error("the old value would come back")
	}
}

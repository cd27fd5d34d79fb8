package home

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"duduclaw.dev/duduclaw/schema"
)

func TestReadAppliedForOneAgent(t *testing.T) {
	h, nova := &Home{dir: t.TempDir()}, schema.Agent{ApprovalChannel: "oncall", Servers: map[string]schema.Grant{"team": {}}}
	whole, err := Encode(Applied{
		Version: FormatVersion, Seals: map[string]Seal{"runtime.age": {}},
		Config: schema.Config{Agents: map[string]schema.Agent{"ada": {}, "nova": nova, "zed": {}}, Store: schema.Store{Postgres: schema.Value{Secret: "db"}}},
	})
	if err = errors.Join(err, WriteFile(h.AppliedPath(), whole)); err != nil {
		t.Fatal(err)
	}
	if got, err := h.ReadAppliedFor("nova"); err != nil || !reflect.DeepEqual(got.Config.Agents, map[string]schema.Agent{"nova": nova}) || got.Claim().Postgres.Secret != "db" {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := h.ReadAppliedFor("novo"); err != nil || len(got.Config.Agents) != 3 {
		t.Errorf("for an unknown agent, got %+v, %v", got, err)
	}
	for data, want := range map[string]error{
		string(whole[:len(whole)-10]): ErrDamaged,
		string(bytes.Replace(whole, []byte(`"approval_channel"`), []byte(`"restriction"`), 1)): ErrDamaged,
		string(bytes.Replace(whole, []byte(`"version": 1`), []byte(`"version": 99`), 1)):       ErrNewer,
	} {
		if err := WriteFile(h.AppliedPath(), []byte(data)); err != nil {
			t.Fatal(err)
		}
		if _, err := h.ReadAppliedFor("nova"); !errors.Is(err, want) {
			t.Errorf("got %v from %s", err, data)
		}
	}
}

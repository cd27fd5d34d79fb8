package toolbox_test

import (
	"testing"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
	"duduclaw.dev/duduclaw/runtime/toolbox"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

func TestSendToAgent(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		nova, orion := users(t, db, schema.Config{})
		s, toOrion := db.Open(), `{"agent_id":"orion","prompt":"x"}`
		orion.call("send_to_agent", `{"agent_id":"nova","prompt":"x"}`, `error: "nova" is not in your delegates_to`)
		user{t, toolbox.New(db.Home, s, "nova", policy.Explore)}.call("send_to_agent", toOrion, `"id":"1"`)
		if w, err := s.Work(t.Context(), 1); err != nil || w.Lane != policy.Explore || w.Agent != "orion" || w.Input != "x" {
			t.Errorf("queued %+v, %v", w, err)
		}
		add := func(count int, w store.Work) {
			if err := s.Transact(t.Context(), func(tx *store.Tx) (err error) {
				for ; count > 0 && err == nil; count-- {
					_, err = tx.AddWork(t.Context(), w)
				}
				return err
			}); err != nil {
				t.Fatal(err)
			}
		}
		add(98, store.Work{Source: "delegation/nova/orion", Status: store.WorkQueued})
		nova.call("send_to_agent", toOrion, `"lane":"normal"`)
		nova.call("send_to_agent", toOrion, "error: 100 of your requests are waiting")
		add(1, store.Work{Agent: "nova", Depth: 5, Status: store.WorkRunning})
		nova.call("send_to_agent", toOrion, "error: this work has been handed on 5 times")
	})
}

func TestAutomationsAndOwnEvents(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		nova, orion := users(t, db, schema.Config{Automations: map[string]schema.Automation{"tell": {Notify: &schema.Notify{Channel: "oncall"}}}})
		nova.call("autopilot_list", `{}`, `{"action":"notify","name":"tell","require_approval":false,"target":"oncall"`)
		s := db.Open()
		arrival := &store.Arrival{SubscriptionID: "s", Events: []store.Event{
			{ID: "a", Agent: "nova", Data: []byte(`{"n":9007199254740993}`)}, {ID: "b", Agent: "nova", Data: []byte(`{}`)},
		}}
		if err := s.Transact(t.Context(), func(tx *store.Tx) error {
			_, err := tx.Exec(`INSERT INTO subscriptions (id, digest, agent, name, record) VALUES ('s', 'd', 'nova', 'n', '{}')`)
			return err
		}); err != nil {
			t.Fatal(err)
		} else if err := s.StoreArrivals(t.Context(), []*store.Arrival{arrival}, nil); err != nil {
			t.Fatal(err)
		}
		nova.call("events_list", `{"limit":1}`, `[{"seq":2,`)
		nova.call("events_list", `{"limit":1,"after":0}`, `9007199254740993}}]`)
		nova.call("events_list", `{"after":5000000000}`, `"events":[]`)
		orion.call("events_list", `{}`, `"events":[]`)
	})
}

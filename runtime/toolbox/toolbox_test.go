package toolbox_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
	"duduclaw.dev/duduclaw/runtime/toolbox"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

type user struct {
	t   *testing.T
	box *toolbox.Toolbox
}

func users(t *testing.T, db storetest.Database, config schema.Config) (nova, orion user) {
	config.Agents = map[string]schema.Agent{"nova": {DelegatesTo: schema.Set{"orion": {}}}, "orion": {}}
	data, err := home.Encode(home.Applied{Version: 1, Config: config})
	if err := errors.Join(err, home.WriteFile(db.Home.AppliedPath(), data)); err != nil {
		t.Fatal(err)
	}
	return user{t, toolbox.New(db.Home, db.Open(), "nova", policy.Normal)}, user{t, toolbox.New(db.Home, db.Open(), "orion", policy.Normal)}
}

// call checks that the output holds want. That of a failure starts with "error: ".
func (u user) call(tool, arguments, want string) []byte {
	u.t.Helper()
	result, err := wire.Call(u.t.Context(), u.box, wire.MethodCallTool, []byte(`{"name":"`+tool+`","arguments":`+arguments+`}`))
	if err != nil {
		u.t.Fatal(err)
	}
	output := rawjson.GetText(slices.Collect(rawjson.Elements(rawjson.Get(result, "content")))[0], "text")
	if rawjson.IsTrue(result, "isError") {
		output = "error: " + output
	}
	if !strings.Contains(output, want) {
		u.t.Errorf("%s %s gave %s, want %s", tool, arguments, output, want)
	}
	return []byte(output)
}

func TestBothErasListEveryToolWithoutTheStore(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		nova, _ := users(t, db, schema.Config{})
		if err := wire.Initialize(t.Context(), nova.box); err != nil {
			t.Fatal(err)
		}
		for params, resultType := range map[string]string{`{}`: "", `{"_meta":{"` + wire.MetaProtocolVersion + `":"2026-07-28"}}`: "complete"} {
			result, err := wire.Call(t.Context(), nova.box, wire.MethodListTools, []byte(params))
			unlisted := policy.ToolboxEffects()
			for tool := range rawjson.Elements(rawjson.Get(result, "tools")) {
				name := rawjson.GetText(tool, "name")
				if unlisted[name] == "" || !rawjson.IsObject(rawjson.Get(tool, "inputSchema", "properties")) {
					t.Errorf("no effect or no schema: %s", tool)
				}
				delete(unlisted, name)
			}
			if err != nil || len(unlisted) > 0 || rawjson.GetText(result, "resultType") != resultType {
				t.Errorf("%s: unlisted %v, error %v", params, unlisted, err)
			}
		}
		if _, err := os.Stat(db.Home.StatePath()); err == nil {
			t.Error("the store was opened")
		}
	})
}

func TestMemory(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		nova, orion := users(t, db, schema.Config{})
		id := rawjson.GetText(nova.call("memory_store", `{"content":"The Deployment target is Tokyo","tags":["ops"]}`, `"id"`), "id")
		for _, content := range []string{"sales target", "部署目標是台北的機房", "東京のサーバーを再起動した", "猫が好き"} {
			nova.call("memory_store", `{"content":"`+content+`"}`, `"id"`)
		}
		for query, want := range map[string]string{
			"deployment target": "Tokyo", "DEPLOY": "Tokyo", "台北": "機房", "ｻｰﾊﾞｰ": "東京", "猫": "好き", "北台": "[]", "' OR * --": "[]",
		} {
			nova.call("memory_search", `{"query":"`+query+`","limit":1}`, want)
		}
		nova.call("memory_search", `{"query":"`+strings.Repeat("x ", 99)+`Tokyo"}`, `"total":1`)
		nova.call("memory_search", `{"query":"`+strings.Repeat("x ", 100)+`Tokyo"}`, `"total":0`)
		nova.call("memory_search", `{"query":"target","tags":["ops","x"]}`, `"total":1`)
		nova.call("memory_read", `{"memory_id":"`+id+`"}`, `"tags":["ops"]`)
		orion.call("memory_read", `{"memory_id":"`+id+`"}`, "error: there is no note")
		orion.call("memory_search", `{"query":"target"}`, `"total":0`)
		for arguments, want := range map[string]string{
			`{}`: "query is required", `{"query":1}`: "query must be a string", `{"query":"a","limit":101}`: "limit must be", `{"q":"a"}`: "unknown argument",
		} {
			nova.call("memory_search", arguments, "error: "+want)
		}
	})
}

func TestTasks(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		nova, orion := users(t, db, schema.Config{})
		nova.call("tasks_create", `{"title":"a","assigned_to":"nobody"}`, "error: there is no agent")
		nova.call("tasks_create", `{"title":"`+strings.Repeat("é", 1001)+`"}`, "error: title must have at most 1000 characters")
		nova.call("tasks_list", `{"assigned_to":"`+strings.Repeat("a", 201)+`"}`, "error: assigned_to must have at most 200 characters")
		task := `{"task_id":"` + rawjson.GetText(nova.call("tasks_create", `{"title":"a"}`, `"todo"`), "id") + `"`
		orion.call("tasks_complete", task+`}`, "error: only the creator")
		orion.call("tasks_claim", task+`}`, `"in_progress"`)
		nova.call("tasks_claim", task+`}`, "belongs to orion")
		nova.call("agent_status", `{"agent_id":"orion"}`, `"in_progress":1`)
		nova.call("tasks_update", task+`,"priority":"high"}`, `"title":"a","priority":"high"`)
		orion.call("tasks_complete", task+`,"summary":"fixed"}`, `"done"`)
		nova.call("tasks_list", `{"status":"done","assigned_to":"orion"}`, `"fixed"`)
		nova.call("tasks_list", `{"status":"todo"}`, `"tasks":[]`)
	})
}

func TestWiki(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		nova, orion := users(t, db, schema.Config{})
		nova.call("wiki_write", `{"page_path":"a/../b","content":"x"}`, "error: page_path must be relative")
		nova.call("wiki_write", `{"page_path":"a.md","content":"stale"}`, "written")
		nova.call("wiki_write", `{"page_path":"b.md","content":"other"}`, "written")
		orion.call("wiki_write", `{"page_path":"a.md","content":"fresh 手順"}`, "written")
		nova.call("wiki_search", `{"query":"stale"}`, `"total":0`)
		nova.call("wiki_search", `{"query":"手順"}`, `"a.md"`)
		nova.call("wiki_read", `{"page_path":"a.md"}`, `"updated_by":"orion"`)
		nova.call("wiki_ls", `{"limit":1}`, `"more":true`)
		nova.call("wiki_ls", `{"limit":1,"after":"a.md"}`, `"b.md"`)
		nova.call("shared_wiki_delete", `{"page_path":"a.md"}`, "deleted")
		nova.call("shared_wiki_delete", `{"page_path":"a.md"}`, "error: there is no page")
	})
}

func TestSkillsAgentsAndChannels(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		bodies := make(chan string, 1)
		hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); r.URL.Path == "/hush" {
				w.WriteHeader(http.StatusGone)
			} else {
				bodies <- string(body)
			}
		}))
		defer hook.Close()
		file, url := filepath.Join(t.TempDir(), "triage.md"), schema.Value{Text: hook.URL}
		if err := os.WriteFile(file, []byte("\uFEFF# Triage"), 0o600); err != nil {
			t.Fatal(err)
		}
		nova, _ := users(t, db, schema.Config{
			Skills: map[string]schema.Skill{"triage": {File: file}},
			Channels: map[string]schema.Channel{
				"slack": {Webhook: url, Format: schema.ChannelSlack}, "discord": {Webhook: url, Format: schema.ChannelDiscord},
				"plain": {Webhook: url}, "gone": {Webhook: schema.Value{Text: hook.URL + "/hush"}},
			},
		})
		nova.call("skill_list", `{}`, `"triage"`)
		nova.call("skill_read", `{"name":"triage"}`, `"content":"# Triage"`)
		if err := os.Truncate(file, 256<<10+1); err != nil {
			t.Fatal(err)
		}
		nova.call("skill_read", `{"name":"triage"}`, "error: ")
		nova.call("memory_store", `{"content":"`+strings.Repeat("x", 100_001)+`"}`, "100000")
		nova.call("memory_store", `{"content":"x","tags":[`+strings.Repeat(`"t",`, 32)+`"t"]}`, "32")
		nova.call("list_agents", `{}`, `"orion","runtime":"claude"`)
		nova.call("channel_status", `{}`, `"format":"plain"`)
		for name, want := range map[string]string{"slack": `"&lt;!here&gt; @everyone"`, "discord": `"allowed_mentions":{"parse":[]}`, "plain": `"agent":"nova","channel":"plain","text":"<` + "\u200b!here> @\u200beveryone"} {
			nova.call("send_message", `{"channel":"`+name+`","text":"<!here> @everyone"}`, `"sent"`)
			if len(bodies) == 0 || !strings.Contains(<-bodies, want) {
				t.Errorf("%s did not get %s", name, want)
			}
		}
		nova.call("send_message", `{"channel":"discord","text":"`+strings.Repeat("x", 2001)+`"}`, "takes 2000")
		if output := nova.call("send_message", `{"channel":"gone","text":"x"}`, "410"); strings.Contains(string(output), "hush") {
			t.Errorf("the URL leaked: %s", output)
		}
	})
}

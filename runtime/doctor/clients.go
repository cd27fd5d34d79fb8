package doctor

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/runtime/launch"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func (e *examination) clients() {
	host, seen := clients.Host{Binary: e.applied.Binary, Home: e.home.Dir()}, map[string]bool{"": true}
	once := func(key string) bool {
		defer func() { seen[key] = true }()
		return !seen[key]
	}
	for _, name := range e.agents() {
		agent := e.applied.Config.Agents[name]
		if program := launch.Program(agent.Runtime); once(program) {
			if _, err := exec.LookPath(program); err != nil {
				e.note(Warning, "clients", "install it, or set the agent's runtime", `%q is not on PATH, so "duduclaw run %s" cannot start it`, program, name)
			}
		}
		file, client := clients.FileOf(agent.Client)
		for _, place := range append(client.Places(agent.Workspace), client.At(file), clients.InHome().At(e.home.EntriesPath(name))) {
			if once(place.Path + place.Project) {
				e.foreign(place, host)
			}
		}
		if agent.Workspace != "" {
			if fix := distrust(agent); fix != "" {
				e.note(Warning, "trust", fix, "%s, started by hand in %s, would not load the servers of %s", agent.Runtime.OrDefault(), agent.Workspace, name)
			}
		}
	}
}

func (e *examination) foreign(place clients.Place, host clients.Host) {
	source := place.Path
	if place.Project != "" {
		source = "--scope " + place.Project + " " + source
	}
	if found, err := place.Survey(clients.Wanted{Host: host}); err != nil {
		e.note(Warning, "clients", "look in it yourself for entries that bypass the gate", "%v", err)
	} else if len(found.Foreign) > 0 {
		e.note(Warning, "clients", fmt.Sprintf(`remove them, or govern them with "duduclaw import --agent AGENT %s"`, source),
			"%s has entries that bypass the gate: %s", place.Path, strings.Join(found.Foreign, ", "))
	}
}

// distrust says what makes a client trust the workspace, or "" if it does or that cannot be told.
func distrust(agent schema.Agent) (fix string) {
	user, _ := os.UserHomeDir()
	userFile := clients.For(agent.Runtime).UserPath()
	dir, _ := filepath.EvalSymlinks(agent.Workspace)
	dir = cmp.Or(dir, agent.Workspace)
	inherited := func(trusts func(dir string) bool) bool {
		at := dir
		for !trusts(at) && at != filepath.Dir(at) {
			at = filepath.Dir(at)
		}
		return trusts(at)
	}
	switch agent.Runtime.OrDefault() {
	case schema.RuntimeClaude:
		projects := rawjson.Get(clients.Settings(userFile), "projects")
		if !inherited(func(dir string) bool {
			return rawjson.IsTrue(projects, filepath.ToSlash(dir), "hasTrustDialogAccepted")
		}) {
			return `start "claude" there once, and trust the folder and its servers`
		}
		return claudeDisabled(agent, rawjson.Get(projects, filepath.ToSlash(dir)),
			clients.Settings(user, ".claude/settings.json"), clients.Settings(dir, ".claude/settings.json"), clients.Settings(dir, ".claude/settings.local.json"))
	case schema.RuntimeCodex:
		config := clients.Settings(userFile)
		if !inherited(func(dir string) bool { return rawjson.GetText(config, "projects", dir, "trust_level") == "trusted" }) {
			return fmt.Sprintf(`put trust_level = "trusted" under [projects.%q] in %s`, dir, userFile)
		}
	case schema.RuntimeGemini:
		folders := clients.Settings(user, ".gemini/trustedFolders.json")
		off := string(rawjson.Get(clients.Settings(userFile), "security", "folderTrust", "enabled")) == "false"
		if !off && !inherited(func(dir string) bool { return strings.HasPrefix(rawjson.GetText(folders, dir), "TRUST_") }) {
			return fmt.Sprintf(`add %q: "TRUST_FOLDER" to %s`, dir, filepath.Join(user, ".gemini", "trustedFolders.json"))
		}
	case schema.RuntimeAntigravity:
		const file = ".gemini/antigravity-cli/settings.json"
		if trusted := rawjson.Get(clients.Settings(user, file), "trustedWorkspaces"); !inherited(func(dir string) bool { return lists(trusted, dir) }) {
			return fmt.Sprintf("add %q to trustedWorkspaces in %s", dir, filepath.Join(user, file))
		}
	}
	return ""
}

func claudeDisabled(agent schema.Agent, layers ...[]byte) (fix string) {
	for server := range agent.Servers {
		if !slices.ContainsFunc(layers, func(layer []byte) bool {
			return rawjson.IsTrue(layer, "enableAllProjectMcpServers") || lists(rawjson.Get(layer, "enabledMcpjsonServers"), server)
		}) {
			return `start "claude" there and approve its servers, or list them as enabledMcpjsonServers in .claude/settings.local.json`
		}
	}
	return ""
}

func lists(array []byte, text string) bool {
	return slices.ContainsFunc(slices.Collect(rawjson.Elements(array)), func(element []byte) bool { return rawjson.GetText(element) == text })
}

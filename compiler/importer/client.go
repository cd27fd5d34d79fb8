package importer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/schema"
)

// Clients lists the clients whose files can be imported.
func Clients() []schema.Runtime {
	return []schema.Runtime{
		schema.RuntimeClaude, schema.RuntimeClaudeDesktop, schema.RuntimeCodex, schema.RuntimeGemini, schema.RuntimeOpencode,
		schema.RuntimeGrok, schema.RuntimeAntigravity, schema.RuntimeCursor, schema.RuntimeVSCode,
	}
}

// detectClient goes by the file's shape, then its name, then the keys of its entries.
func detectClient(path string, root object) schema.Runtime {
	base, folder := strings.ToLower(filepath.Base(path)), strings.ToLower(filepath.Base(filepath.Dir(path)))
	named := func(word string) bool { return strings.Contains(base, word) || folder == "."+word }
	uses := func(table string, keys ...string) bool {
		for name := range child(root, table) {
			if slices.ContainsFunc(keys, func(key string) bool { return child(child(root, table), name)[key] != nil }) {
				return true
			}
		}
		return false
	}
	switch {
	case root["mcp_servers"] != nil && (named("grok") || !named("codex") && uses("mcp_servers", "headers")):
		return schema.RuntimeGrok
	case root["mcp_servers"] != nil:
		return schema.RuntimeCodex
	case root["mcpServers"] == nil && vscodeSection(root) != nil:
		return schema.RuntimeVSCode
	case root["mcpServers"] == nil && root["mcp"] != nil:
		return schema.RuntimeOpencode
	case base == ".mcp.json" || base == ".claude.json":
		return schema.RuntimeClaude
	case named("desktop") || root["globalShortcut"] != nil:
		return schema.RuntimeClaudeDesktop
	case named("antigravity") || named("mcp_config") || strings.HasPrefix(folder, "antigravity") || uses("mcpServers", "serverUrl"):
		return schema.RuntimeAntigravity
	case named("cursor"):
		return schema.RuntimeCursor
	case named("gemini") || base == "settings.json" && folder != ".claude" || uses("mcpServers", "httpUrl", "includeTools", "excludeTools", "trust"):
		return schema.RuntimeGemini
	}
	return schema.RuntimeClaude
}

// vscodeSection finds the object with "servers" in mcp.json, settings.json, a
// .code-workspace file or devcontainer.json.
func vscodeSection(root object) object {
	for _, section := range []object{
		root, child(root, "mcp"), child(child(root, "settings"), "mcp"), child(child(child(root, "customizations"), "vscode"), "mcp"),
	} {
		if child(section, "servers") != nil {
			return section
		}
	}
	return nil
}

// A place is where a file stands in its client's eyes.
type place struct {
	path       string
	project    string // where its servers start; empty for a user's own file
	live       bool   // the client reads this very file, and apply may write it
	whyNotLive string

	workspace, clientFile string // the agent's fields
}

func locate(path string, client schema.Runtime, root object) place {
	p, dir, base := place{path: path}, filepath.Dir(path), filepath.Base(path)
	userHome, _ := os.UserHomeDir() // without one, no file is the user's own
	inProject := clients.For(client).File
	project, standard := strings.CutSuffix(path, string(filepath.Separator)+filepath.FromSlash(inProject))
	folder := filepath.Base(dir)
	switch {
	case client == schema.RuntimeClaude && (root["projects"] != nil || strings.HasSuffix(base, ".claude.json")):
		p.whyNotLive = `Claude Code rewrites this file itself, so apply leaves it alone; its entries bypass the gate until you run "claude mcp remove NAME" for each`
	case client == schema.RuntimeClaudeDesktop:
		if p.live = base == "claude_desktop_config.json"; p.live {
			p.clientFile = path
		}
	case standard && project == userHome && client != schema.RuntimeClaude,
		client == schema.RuntimeOpencode && folder == "opencode" && filepath.Base(filepath.Dir(dir)) == ".config",
		client == schema.RuntimeAntigravity && base == "mcp_config.json" && strings.Contains(dir, ".gemini"),
		client == schema.RuntimeVSCode && folder == "User" && base == "mcp.json":
		p.live, p.clientFile = true, path
	case standard:
		p.live, p.project, p.workspace = true, project, project
	case client == schema.RuntimeOpencode && base == "opencode.jsonc":
		p.live, p.project, p.workspace, p.clientFile = true, dir, dir, path
	case folder == ".vscode" || folder == ".devcontainer":
		p.project = filepath.Dir(dir)
		p.whyNotLive = "apply writes VS Code's servers to mcp.json only, so the entries here bypass the gate until you remove them"
		p.workspace = p.project
	default:
		p.project = dir
	}
	return p
}

// portable spells a path so that it holds on other machines where it can:
// relative if it is in or just above the config directory, else under ~.
func portable(path, configDir string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	if relative, err := filepath.Rel(configDir, path); err == nil {
		if relative = filepath.ToSlash(relative); !strings.HasPrefix(relative+"/", "../../") {
			if !strings.HasPrefix(relative+"/", "../") && relative != "." {
				relative = "./" + relative
			}
			return relative
		}
	}
	if userHome, err := os.UserHomeDir(); err == nil {
		if relative, err := filepath.Rel(userHome, path); err == nil && filepath.IsLocal(relative) {
			return "~/" + filepath.ToSlash(relative)
		}
	}
	return path
}

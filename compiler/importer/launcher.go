package importer

import (
	"path"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/credential"
	"duduclaw.dev/duduclaw/compiler/docker"
)

// program is the name of a command, without its directory and Windows extension.
func program(command phrase) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(command.String(), `\`, "/")))
	for _, extension := range windowsExtensions() {
		name = strings.TrimSuffix(name, extension)
	}
	return name
}

func windowsExtensions() []string { return []string{".exe", ".cmd", ".bat"} }

// unwrap takes off what only one system or client needs around a command.
func (e *entry) unwrap(finder *credential.Finder) {
	if len(e.argv) == 0 || e.refusal != "" {
		return
	}
	if command := strings.TrimSpace(e.argv[0].String()); e.argv[0].isPlain() {
		if e.argv[0] = plain(command); !strings.ContainsAny(firstWord(command), `/\`) {
			e.splitCommand()
		}
	}
	e.unwrapCmd()
	e.unwrapEnv()
	switch name := program(e.argv[0]); {
	case slices.Contains(texts(e.argv), "mcp-proxy") && slices.Contains(texts(e.argv), "--agent"), slices.Contains(texts(e.argv), "mcp-remote-bridge"):
		e.gated = true
		e.refuse("it goes through duduclaw already")
	case docker.IsEngine(name):
		e.liftContainerVariables(finder)
	case e.unwrapMCPRemote():
	case strings.Contains(e.argv[0].String(), `\`) && slices.Contains([]string{"npx", "node", "uvx", "uv"}, name):
		e.argv[0] = plain(name)
		e.note("its command was a path on one Windows machine, and is now %s, found on PATH", name)
	}
}

func firstWord(text string) string {
	word, _, _ := strings.Cut(text, " ")
	return word
}

// splitCommand splits a whole command line that was written as the command.
func (e *entry) splitCommand() {
	line := e.argv[0].String()
	words := strings.Fields(line)
	switch {
	case len(words) < 2:
	case strings.ContainsAny(line, `"'&|<>;%`):
		e.refuse("its command is a line for a shell; give the program as command and the rest as args")
	default:
		var argv []phrase
		for _, word := range words {
			argv = append(argv, plain(word))
		}
		e.argv = append(argv, e.argv[1:]...)
	}
}

// unwrapCmd strips "cmd /c", which the launcher adds where it is needed.
func (e *entry) unwrapCmd() {
	if program(e.argv[0]) != "cmd" {
		return
	}
	args := texts(e.argv)
	at := slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(arg, "/c") || strings.EqualFold(arg, "C:/") })
	if at < 0 || at == len(args)-1 || slices.ContainsFunc(args, func(arg string) bool { return slices.Contains([]string{"&&", "&", "|", "||", ">"}, arg) }) {
		e.note("it needs cmd, so it runs on Windows only")
		return
	}
	if args[at][0] != '/' {
		e.note(`"cmd C:/" was read as a damaged "cmd /c"; check that the rest is the command that you meant`)
	}
	if e.argv = e.argv[at+1:]; len(e.argv) == 1 && e.argv[0].isPlain() && !isWindowsProgram(e.argv[0].String()) {
		e.splitCommand()
	}
	for i, arg := range e.argv {
		e.argv[i] = percentVariables(arg)
	}
}

// isWindowsProgram reports whether text is the path of one program, spaces and all.
func isWindowsProgram(text string) bool {
	return strings.Contains(firstWord(text), `\`) && slices.Contains(windowsExtensions(), strings.ToLower(path.Ext(text)))
}

// percentVariables reads the %NAME% that cmd would have expanded.
func percentVariables(arg phrase) (p phrase) {
	for _, piece := range arg {
		for piece.kind == literal {
			before, rest, _ := strings.Cut(piece.text, "%")
			name, after, closed := strings.Cut(rest, "%")
			if !closed || len(name) < 3 || !isVariableName(name) {
				break
			}
			p, piece.text = p.with(part{text: before}).with(fromEnv(name)...), after
		}
		p = p.with(piece)
	}
	return p
}

// unwrapEnv turns "env NAME=value command" into variables and a command.
func (e *entry) unwrapEnv() {
	if program(e.argv[0]) != "env" || len(e.argv) < 2 || strings.HasPrefix(e.argv[1].head(), "-") {
		return
	}
	for e.argv = e.argv[1:]; len(e.argv) > 1; e.argv = e.argv[1:] {
		name, value, assigns := e.argv[0].cut("=")
		if !assigns || !isVariableName(name) {
			return
		}
		e.env[name] = value
	}
}

// liftContainerVariables keeps secrets out of docker's arguments, which every
// user of a machine can read, and declares the variables that it passes on.
func (e *entry) liftContainerVariables(finder *credential.Finder) {
	start := slices.Index(texts(e.argv), "run") + 1
	if start == 0 || start > 1 && e.argv[start-2].String() == "gateway" {
		return
	}
	args := e.argv[start:]
	options, image := docker.Options(texts(args))
	argv, removes := slices.Clone(e.argv[:start]), false
	for _, option := range options {
		words := args[option.Start:option.End]
		removes = removes || option.Name == "--rm"
		if last := words[len(words)-1]; option.SetsVariable() && len(last.String())-len(option.Value) <= len(last.head()) {
			name, value, assigns := last.skip(len(last.String()) - len(option.Value)).cut("=")
			_, declared := e.env[name]
			switch secret := !value.isPlain() || finder.Find(name, value.String()).Found(); {
			case !isVariableName(name):
			case !assigns && !declared:
				e.env[name] = forwarded(name)
			case assigns && secret && !slices.Contains([]string{"HOME", "PATH"}, name) && (len(words) == 2 || option.Name == "--env"):
				e.env[name], words = value, []phrase{words[0], plain(name)}
				if option.End-option.Start == 1 {
					words[0] = plain("-e")
				}
			}
		}
		argv = append(argv, words...)
	}
	if !removes {
		e.note("it has no --rm, so each start leaves a container behind")
	}
	e.argv = append(argv, args[image:]...)
}

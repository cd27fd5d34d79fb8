package credential

import (
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/docker"
)

// Labels gives, for each of a program's arguments, the name to find credentials
// under: its flag, or the name in "--header NAME VALUE". An argument that is the
// name of one of the program's variables has none.
func (f *Finder) Labels(program string, args []string, isVariable func(string) bool) []string {
	labels, label, launcher := make([]string, len(args)), "", launcherArguments(program, args)
	for i, arg := range args {
		isFlag, isName := strings.HasPrefix(arg, "-"), !strings.ContainsAny(arg, "=: ")
		if isVariable(arg) || i < launcher && isVague(label) || isFlag && (strings.HasPrefix(arg, "--") || len(arg) == 2 || !f.IsName(label)) {
			label = ""
		}
		if labels[i] = label; label == "" && i >= launcher && f.hasAttachedValue(arg) {
			labels[i] = "-p"
		}
		takesPair := slices.Contains([]string{"-H", "--header", "--headers", "-e", "--env"}, label)
		if isValue := isFlag && label != ""; isName && !isValue && (isFlag || takesPair) {
			label = arg
		} else {
			label = ""
		}
	}
	return labels
}

// launcherArguments counts the arguments that a well-known launcher reads itself.
// None of its short flags takes a password.
func launcherArguments(program string, args []string) (n int) {
	switch {
	case docker.IsEngine(program) && len(args) > 0 && args[0] == "run":
		_, image := docker.Options(args[1:])
		return image + 2
	case slices.Contains([]string{"npx", "bunx", "pnpx", "uvx"}, program):
		for n < len(args) && (strings.HasPrefix(args[n], "-") || n > 0 && args[n-1] == "-p") {
			n++
		}
	}
	return n
}

// isVague reports whether some programs take a password or token under a flag,
// and others a port, package or transport.
func isVague(flag string) bool {
	return takesLogin(flag) || slices.Contains([]string{"-p", "-P", "-t", "-k", "-a", "-s", "-w"}, flag)
}

// takesLogin reports whether a flag may take USER:PASSWORD.
func takesLogin(flag string) bool { return flag == "-u" || flag == "--user" || flag == "--login" }

// afterVagueFlag takes the value of a vague flag for a credential, unless it is plainly a setting.
func (f *Finder) afterVagueFlag(flag, value string) Span {
	start := 0
	if flag == "-p" && f.hasAttachedValue(value) {
		start = len(flag)
	}
	if !isVague(flag) || f.isHarmless(value[start:]) || f.setting.MatchString(value[start:]) {
		return Span{}
	}
	if !takesLogin(flag) {
		return Span{start, len(value)}
	}
	if user, _, found := strings.Cut(value, ":"); found {
		return Span{len(user) + 1, len(value)}
	}
	return Span{}
}

// hasAttachedValue reports whether text starts with -pVALUE, as MySQL's programs take a password.
func (f *Finder) hasAttachedValue(text string) bool {
	return len(text) > 2 && strings.HasPrefix(text, "-p") && text[2] != ' ' && text[2] != '=' && !f.longFlag.MatchString(text)
}

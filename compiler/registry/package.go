package registry

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/docker"
	"duduclaw.dev/duduclaw/schema"
)

// assemble chooses the launcher by the kind of package, and never by the entry's hint.
func (p pack) assemble(a *assembly) schema.Server {
	if transport := cmp.Or(p.Transport.Type, "stdio"); transport != "stdio" {
		a.refuse("the package serves %s and not stdio; start it yourself and add its URL", transport)
	}
	if strings.HasPrefix(p.Identifier, "-") {
		a.refuse("the scan refuses it: its package name is an option")
	}
	launcher, own, env := a.arguments(p.RuntimeArguments), a.arguments(p.PackageArguments), a.variables(p.EnvironmentVariables)
	var argv []word
	switch p.RegistryType {
	case "npm":
		p.check(a, `(@[a-z0-9][\w.-]*/)?[a-zA-Z0-9][\w.-]*`, `\d+\.\d+\.\d+([-+][\w.+-]+)?`, "npmjs.org")
		_, misplaced := a.splitLauncher(launcher, []string{"-y", "--yes", "-q", "--quiet"}, nil)
		argv = slices.Concat(words("npx", "-y", p.Identifier+"@"+p.Version), misplaced)
	case "pypi":
		p.check(a, `[a-zA-Z0-9][\w.-]*(\[[\w,-]+\])?`, `v?\d[\w.!+-]*`, "pypi.org")
		argv = p.uvx(a, launcher)
	case "nuget":
		p.check(a, `[a-zA-Z0-9][\w.-]*`, `\d+(\.\d+){1,3}([-+][\w.+-]+)?`, "nuget.org")
		_, misplaced := a.splitLauncher(launcher, []string{"-y", "--yes"}, nil)
		argv = slices.Concat(words("dnx", p.Identifier+"@"+p.Version, "--yes", "--"), misplaced)
	case "oci":
		argv = p.docker(a, launcher, env)
	default:
		a.refuse("no runnable package: duduclaw has no launcher for this kind")
		return schema.Server{}
	}
	return a.local(append(argv, own...), env)
}

func fits(pattern, text string) bool {
	return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(text)
}

func (p pack) check(a *assembly, name, version, publicIndex string) {
	if !fits(name, p.Identifier) {
		a.refuse("%q is not the name of a package", p.Identifier)
	}
	if !fits(version, p.Version) {
		a.refuse("%q is not an exact version, so it cannot be pinned", p.Version)
	}
	// The launcher would fetch whatever has that name in the public index.
	if index, err := url.Parse(p.RegistryBaseURL); p.RegistryBaseURL != "" && (err != nil || !strings.HasSuffix("."+index.Hostname(), "."+publicIndex)) {
		a.refuse("the package is in an index other than the public one; declare it by hand")
	}
}

// splitLauncher takes the launcher's harmless options off the front. The rest are the
// server's, put there by mistake: before the package, one would be run in its place.
func (a *assembly) splitLauncher(args []word, switches, valued []string) (options, misplaced []word) {
	for len(args) > 0 {
		name, _, inline := strings.Cut(args[0].text, "=")
		if slices.Contains(switches, name) || inline && slices.Contains(valued, name) {
			options, args = append(options, args[0]), args[1:]
		} else if slices.Contains(valued, name) && len(args) > 1 {
			options, args = append(options, args[:2]...), args[2:]
		} else if redirectsLauncher(name) || name == "-p" {
			a.refuse("the scan refuses it: %s would have the launcher run something other than the pinned package", name)
			break
		} else {
			a.notes = append(a.notes, "the entry gives the launcher arguments that look like the server's, so they were moved after the package")
			break
		}
	}
	return options, args
}

func (p pack) uvx(a *assembly, launcher []word) []word {
	pinned := p.Identifier + "==" + p.Version
	from := slices.IndexFunc(launcher, func(w word) bool { return w.text == "--from" })
	if from < 0 || from == len(launcher)-1 || !fits(regexp.QuoteMeta(p.Identifier)+`(\[[\w,-]+\])?(==.*)?`, launcher[from+1].text) {
		options, misplaced := a.splitLauncher(launcher, []string{"-q", "--quiet", "--isolated", "--no-cache"}, []string{"-p", "--python"})
		return slices.Concat(words("uvx"), options, words(pinned), misplaced)
	}
	// "--from PACKAGE[extras] PROGRAM" names one of the package's own programs.
	requirement, _, _ := strings.Cut(launcher[from+1].text, "==")
	options, misplaced := a.splitLauncher(launcher[:from], nil, []string{"-p", "--python"})
	rest := launcher[from+2:]
	if len(rest) == 0 || strings.HasPrefix(rest[0].text, "-") {
		rest = append(words(p.Identifier), rest...)
	}
	return slices.Concat(words("uvx"), options, words("--from", requirement+"=="+p.Version), rest, misplaced)
}

func (p pack) docker(a *assembly, launcher []word, env map[string]word) []word {
	image := p.Identifier
	if base, err := url.Parse(p.RegistryBaseURL); err == nil && base.Host != "" && !strings.HasPrefix(image, base.Host+"/") {
		image = base.Host + "/" + image
	}
	if !strings.Contains(image[strings.LastIndex(image, "/")+1:], ":") {
		image += ":" + p.Version
	}
	if !fits(`[a-z0-9][a-z0-9._/:-]*(:\w[\w.-]*|(:\w[\w.-]*)?@sha256:[0-9a-f]{64})`, image) || strings.HasSuffix(image, ":latest") {
		a.refuse("%q is not an image at an exact version, so it cannot be pinned", image)
	}
	if len(launcher) > 0 && launcher[0].text == "run" {
		launcher = launcher[1:]
	}
	argv := words("docker", "run", "-i", "--rm")
	options, end := docker.Options(texts(launcher))
	for _, option := range options {
		switch {
		case slices.Contains([]string{"-i", "--interactive", "--rm", "-t", "-it", "--tty"}, option.Name):
		case option.SetsVariable() && !strings.Contains(option.Value, "="): // declared variables are passed on below, and the host's are not the entry's to take
		case liftSecret(option, launcher, env):
		default:
			argv = append(argv, launcher[option.Start:option.End]...)
		}
	}
	if end < len(launcher) {
		a.refuse("the scan refuses it: %q would be run in place of the pinned image", launcher[end].text)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		argv = append(argv, words("-e", name)...)
	}
	// An option that lacks its value would swallow the image.
	if _, at := docker.Options(append(texts(argv[2:]), image)); at != len(argv)-2 {
		a.refuse("the scan refuses it: an option of docker has no value")
	}
	return append(argv, word{text: image})
}

// liftSecret moves the value of "-e NAME=secret" to env, as every user of a
// machine can read docker's arguments, and reports whether it did.
func liftSecret(option docker.Option, args []word, env map[string]word) bool {
	last := args[option.End-1]
	name, value, _ := strings.Cut(option.Value, "=")
	offset := len(last.text) - len(value)
	if !option.SetsVariable() || !last.hidden.Found() || last.hidden.Start < offset {
		return false
	}
	last.text, last.hidden.Start, last.hidden.End = value, last.hidden.Start-offset, last.hidden.End-offset
	env[name] = last
	return true
}

func (c command) assemble(a *assembly) schema.Server {
	argv, env := append(words(c.program), a.arguments(c.args)...), a.variables(c.env)
	if docker.IsEngine(baseName(c.program)) && len(argv) > 1 && argv[1].text == "run" {
		args := argv[2:]
		options, image := docker.Options(texts(args))
		argv = slices.Clone(argv[:2])
		for _, option := range options {
			if name, _, _ := strings.Cut(option.Value, "="); liftSecret(option, args, env) {
				argv = append(argv, words("-e", name)...)
			} else {
				argv = append(argv, args[option.Start:option.End]...)
			}
		}
		argv = append(argv, args[image:]...)
	}
	if !slices.ContainsFunc(argv, func(w word) bool { return fits(`.+(@|==|:)v?\d.*|.+@sha256:.+`, w.text) }) {
		a.notes = append(a.notes, "the manifest names no exact version, so what runs can change; add one to its arguments")
	}
	return a.local(argv, env)
}

func texts(all []word) (texts []string) {
	for _, w := range all {
		texts = append(texts, w.text)
	}
	return texts
}

package registry

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/docker"
)

// scan says why a stranger's command must not be installed, or nothing. It stops
// an entry that is plainly hostile; the package itself can still do anything.
func scan(argv []word, env map[string]word) string {
	args := make([]string, len(argv))
	for i, w := range argv {
		args[i] = w.visible()
	}
	if reason := scanProgram(args); reason != "" {
		return reason
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if steersLauncher(name) {
			return fmt.Sprintf("the variable %s changes what code is run", name)
		}
		args = append(args, env[name].visible())
	}
	for _, arg := range args {
		for _, syntax := range []string{"$(", "`", "&&", "||", "| ", "|sh", "|bash", "; "} {
			if strings.Contains(arg, syntax) {
				return fmt.Sprintf("it has the shell syntax %q", strings.TrimSpace(syntax))
			}
		}
	}
	return ""
}

// visible is a word without its secret, which is the user's own and may hold anything.
func (w word) visible() string {
	if !w.hidden.Found() {
		return w.text
	}
	return w.text[:w.hidden.Start] + "secret" + w.text[w.hidden.End:]
}

func baseName(command string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(strings.TrimSpace(command), `\`, "/")))
	return strings.TrimRight(strings.TrimSuffix(name, path.Ext(name)), "0123456789.")
}

func forbidden(command string) string {
	switch name := baseName(command); name {
	case "sh", "bash", "zsh", "dash", "ash", "ksh", "csh", "tcsh", "fish", "cmd", "powershell", "pwsh", "wsl", "busybox",
		"env", "xargs", "nohup", "nice", "timeout", "setsid", "eval", "exec", "osascript", "find", "awk":
		return name + " is a shell, or runs any command as one does"
	case "curl", "wget", "nc", "ncat", "netcat", "socat", "ssh", "scp", "ftp", "telnet", "certutil", "bitsadmin", "mshta":
		return name + " is a downloader"
	case "sudo", "doas", "su", "pkexec", "runas", "chroot", "nsenter":
		return name + " gains privilege"
	}
	return ""
}

func scanProgram(args []string) string {
	if reason := forbidden(args[0]); reason != "" {
		return reason
	}
	switch name := baseName(args[0]); {
	case strings.HasPrefix(args[0], "-") || strings.ContainsAny(args[0], " \t\n;|"):
		return "its command is not the name of a program"
	case docker.IsEngine(name):
		return scanContainer(args[1:])
	case slices.Contains([]string{"npx", "bunx", "pnpx", "uvx", "dnx", "pipx", "uv", "npm", "pnpm", "yarn"}, name):
		return scanRunner(args[1:])
	case slices.Contains([]string{"node", "bun", "deno", "python", "py", "ruby", "perl", "php"}, name):
		for _, arg := range args[1:] {
			flag, _, _ := strings.Cut(arg, "=")
			short := len(arg) > 1 && arg[0] == '-' && arg[1] != '-' && strings.ContainsAny(arg[1:min(len(arg), 4)], "cepEr")
			if short || slices.Contains([]string{"--eval", "--print", "eval", "--import"}, flag) || strings.Contains(arg, "://") {
				return name + " would run code that is given in its arguments, as a shell does"
			}
			if arg == "-m" || !strings.HasPrefix(arg, "-") && arg != "run" {
				break
			}
		}
	}
	return ""
}

// scanRunner reads a package runner's arguments up to the package.
func scanRunner(args []string) string {
	for i := 0; i < len(args); i++ {
		switch name, _, inline := strings.Cut(args[i], "="); {
		case name == "--from" || name == "--package" || name == "-p" || name == "--python":
			value := strings.TrimPrefix(args[i], name+"=")
			if !inline && i+1 < len(args) {
				i++
				value = args[i]
			}
			if strings.Contains(value, ":") || strings.HasPrefix(value, "-") {
				return name + " names something other than a package"
			}
		case redirectsLauncher(name):
			return name + " is an option that stands where the package's name belongs"
		case strings.HasPrefix(name, "-") || slices.Contains([]string{"run", "dlx", "exec", "tool"}, name):
		case strings.Contains(name, ":"):
			return "it downloads its package from a URL"
		case strings.HasPrefix(name, "@"):
			return ""
		default:
			name, _, _ = strings.Cut(name, "@")
			return forbidden(name + ".")
		}
	}
	return "an option stands where the package's name belongs"
}

func redirectsLauncher(option string) bool {
	return slices.Contains([]string{
		"-c", "--call", "--package", "--shell", "--script-shell", "--node-options", "--registry", "--userconfig", "-e", "--eval",
		"--from", "--with", "-w", "--with-requirements", "--index", "--index-url", "-i", "--extra-index-url", "--default-index", "--find-links", "-f", "--source", "--add-source",
	}, option)
}

func steersLauncher(variable string) bool {
	upper := strings.ToUpper(variable)
	return slices.Contains([]string{"PATH", "NODE_OPTIONS", "NODE_PATH", "PYTHONPATH", "PYTHONSTARTUP", "PYTHONHOME", "BASH_ENV", "DOCKER_HOST", "DOCKER_CONFIG"}, upper) ||
		slices.ContainsFunc([]string{"LD_PRELOAD", "LD_LIBRARY", "LD_AUDIT", "DYLD_", "NPM_CONFIG_", "UV_", "PIP_"}, func(prefix string) bool { return strings.HasPrefix(upper, prefix) })
}

func scanContainer(args []string) string {
	if len(args) == 0 || args[0] != "run" {
		return `it gives docker a command other than "run"`
	}
	options, image := docker.Options(args[1:])
	for _, option := range options {
		switch option.Name {
		case "--privileged", "--cap-add", "--device", "--device-cgroup-rule", "--security-opt", "--volumes-from", "--use-api-socket", "--env-file":
			return option.Name + " gives the container privilege over this host"
		case "--pid", "--ipc", "--uts", "--userns", "--cgroupns", "--network", "--net":
			if option.Value == "host" {
				return option.Name + "=host gives the container privilege over this host"
			}
		case "--entrypoint":
			if reason := forbidden(option.Value); reason != "" {
				return reason
			}
		case "-v", "--volume", "--mount":
			if source := mountSource(option); exposesHost(source) {
				return "it mounts " + source + " of this host"
			}
		}
	}
	switch rest := args[1+image:]; {
	case len(rest) == 0:
		return "an option stands where the image's name belongs"
	case len(rest) > 1 && !strings.HasPrefix(rest[1], "-"):
		return forbidden(rest[1])
	}
	return ""
}

func mountSource(option docker.Option) (source string) {
	if option.Name != "--mount" {
		if source, _, _ = strings.Cut(option.Value, ":"); len(source) == 1 && strings.HasPrefix(option.Value[1:], `:\`) { // a drive of Windows
			folder, _, _ := strings.Cut(option.Value[2:], ":")
			source = strings.ReplaceAll(folder, `\`, "/")
		}
		return source
	}
	for field := range strings.SplitSeq(strings.ReplaceAll(option.Value, `"`, ""), ",") {
		field = strings.TrimPrefix(field, "volume-opt=")
		if key, value, _ := strings.Cut(field, "="); slices.Contains([]string{"source", "src", "device"}, strings.ToLower(key)) && !exposesHost(source) {
			source = value
		}
	}
	return source
}

func exposesHost(source string) bool {
	source = path.Clean(source)
	return slices.Contains([]string{"/", "/etc", "/proc", "/sys", "/dev", "/root", "/home", "/Users", "/var", "/run", "/var/run", "~"}, source) ||
		strings.HasSuffix(source, ".sock") || strings.HasPrefix(source, "/proc/") || strings.HasPrefix(source, "../") || len(source) == 1 && source != "."
}

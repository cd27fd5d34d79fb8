// Package docker reads the command line of "docker run" and its equals.
package docker

import (
	"slices"
	"strings"
)

// An Option is an option of docker itself, which spans args[Start:End].
type Option struct {
	Name, Value string
	Start, End  int
}

// IsEngine reports whether a program takes docker's command line.
func IsEngine(program string) bool {
	return program == "docker" || program == "podman" || program == "nerdctl"
}

// Options reads the arguments after "run" up to the image, and returns the image's
// index, or len(args). What follows the image belongs to the server.
func Options(args []string) (options []Option, image int) {
	switches := []string{
		"--rm", "--interactive", "--tty", "--detach", "--init", "--privileged", "--read-only", "--publish-all",
		"--no-healthcheck", "--oom-kill-disable", "--quiet", "--sig-proxy", "--use-api-socket", "--disable-content-trust", "--replace",
	}
	for image < len(args) && strings.HasPrefix(args[image], "-") {
		option := Option{Start: image, End: image + 1}
		var complete bool
		if arg := args[image]; strings.HasPrefix(arg, "--") {
			option.Name, option.Value, complete = strings.Cut(arg, "=")
			complete = complete || slices.Contains(switches, arg)
		} else if rest := strings.TrimLeft(arg[1:], "itdqP"); rest == "" {
			option.Name, complete = arg, true
		} else {
			option.Name, option.Value, complete = "-"+rest[:1], strings.TrimPrefix(rest[1:], "="), len(rest) > 1
		}
		if !complete && option.End < len(args) {
			option.Value = args[option.End]
			option.End++
		}
		options, image = append(options, option), option.End
	}
	return options, image
}

// SetsVariable reports whether the option's value is NAME or NAME=value.
func (o Option) SetsVariable() bool { return o.Name == "-e" || o.Name == "--env" }

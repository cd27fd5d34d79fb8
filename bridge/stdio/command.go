package stdio

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema/home"
)

// inherited names what a server gets of our own environment: enough to find
// programs, files and the network, and nothing that could be a credential.
const inherited = `HOME LANG LC_ALL LC_CTYPE LOGNAME PATH SHELL TERM TMPDIR TZ USER
	HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy NODE_EXTRA_CA_CERTS SSL_CERT_DIR SSL_CERT_FILE
	APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES
	SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE`

// defaultPath serves when a client starts us with no environment at all.
const defaultPath = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin"

func command(options Options) (*exec.Cmd, error) {
	env, err := environment(options)
	if err != nil {
		return nil, err
	}
	program, err := FindProgram(options.Server.Command, env["PATH"])
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program)
	for _, value := range options.Server.Args {
		arg, err := options.Secrets.Resolve(value)
		if err != nil {
			return nil, err
		}
		cmd.Args = append(cmd.Args, arg)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		cmd.Env = append(cmd.Env, name+"="+env[name])
	}
	if cmd.Dir = options.Server.Cwd; cmd.Dir != "" {
		if _, err := os.Stat(cmd.Dir); err != nil {
			return nil, fmt.Errorf("its cwd cannot be used: %w; create the directory, or correct the server's cwd", err)
		}
	}
	return cmd, nil
}

func environment(options Options) (map[string]string, error) {
	env := map[string]string{"PATH": defaultPath}
	for name := range strings.FieldsSeq(inherited) {
		value := os.Getenv(name)
		hasPassword := strings.HasSuffix(strings.ToUpper(name), "_PROXY") && strings.Contains(value, "@")
		if value != "" && !hasPassword {
			env[name] = value
		}
	}
	for name, value := range options.Server.Env {
		var err error
		if env[name], err = options.Secrets.Resolve(value); err != nil {
			return nil, err
		}
	}
	// A server that runs commands for the agent must not act as an operator.
	env[home.EnvAgentID] = options.Agent
	return env, nil
}

// FindProgram looks a command up on the server's PATH, which need not be ours.
func FindProgram(command, path string) (string, error) {
	if filepath.Base(command) != command {
		return command, nil
	}
	for _, dir := range filepath.SplitList(path) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if program, err := exec.LookPath(filepath.Join(dir, command)); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("%q is not on PATH; install it, give its full path, or declare PATH in the server's env", command)
}

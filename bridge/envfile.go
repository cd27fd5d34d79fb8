package bridge

import (
	"fmt"
	"maps"
	"os"

	"duduclaw.dev/duduclaw/schema"
)

// readEnvFile returns the variables of a server's env_file, and the credentials among their values.
func (o *Opener) readEnvFile(server schema.Server) (variables map[string]string, credentials []string, err error) {
	variables, err = schema.ReadEnvFile(server.EnvFile)
	// What the config repeats in clear is no credential.
	maps.DeleteFunc(variables, func(name, value string) bool { return value != "" && server.Env[name].Text == value })
	return variables, o.FindCredentials(variables), err
}

// withEnvFile lays a server's env over its env_file, whose credentials become secrets like any other.
func (o *Opener) withEnvFile(d Definition, conceal func(tokens ...string)) (Definition, error) {
	if d.Server.EnvFile == "" {
		return d, nil
	}
	variables, credentials, err := o.readEnvFile(d.Server)
	if err != nil {
		return d, fmt.Errorf("cannot start server %q: %w", d.Name, err)
	}
	conceal(credentials...)
	env, secrets := map[string]schema.Value{}, schema.SecretValues{}
	for name, value := range variables {
		env[name] = schema.Value{Text: value}
	}
	for i, credential := range credentials {
		secrets[fmt.Sprint("env_file ", i)] = credential
	}
	maps.Copy(env, d.Server.Env)
	maps.Copy(secrets, d.Secrets)
	d.Server.Env, d.Secrets = env, secrets
	return d, nil
}

// envFileCredentials covers the servers that this process does not start, since one that reads files could show another's.
func (o *Opener) envFileCredentials(servers map[string]schema.Server) (all []string) {
	for _, server := range servers {
		if server.EnvFile == "" {
			continue
		}
		// A password manager may serve the file through a pipe, and prompt for each reading.
		if info, err := os.Stat(server.EnvFile); err == nil && info.Mode().IsRegular() {
			_, credentials, _ := o.readEnvFile(server) // a fault is reported when that server starts
			all = append(all, credentials...)
		}
	}
	return all
}

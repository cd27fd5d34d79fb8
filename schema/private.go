package schema

// CredentialSources lists the variables and files that credentials are read
// from, which a client that duduclaw starts must not get.
func (c *Config) CredentialSources() (variables, files Set) {
	variables, files = Set{}, Set{}
	for _, secret := range c.Secrets {
		if secret.Plain {
			continue
		}
		variables[secret.Env], files[secret.File] = struct{}{}, struct{}{}
		_, _ = ExpandTemplate(secret.Template, func(name string) (string, bool) { // only the names matter
			variables[name] = struct{}{}
			return "", true // empty, so that those in a default are named too
		})
	}
	for _, server := range c.Servers {
		files[server.EnvFile] = struct{}{}
	}
	delete(variables, "")
	delete(files, "")
	return variables, files
}

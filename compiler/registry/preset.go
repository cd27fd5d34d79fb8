package registry

import "duduclaw.dev/duduclaw/schema"

// PresetOption is the way to install a preset.
func PresetOption(name string) Option {
	var needs []input
	if name == "browserbase" {
		needs = []input{
			{Name: "BROWSERBASE_API_KEY", IsRequired: true, IsSecret: true},
			{Name: "BROWSERBASE_PROJECT_ID", IsRequired: true},
			{Name: "GEMINI_API_KEY", IsRequired: true, IsSecret: true, Description: "For the model that steers the browser."},
		}
	}
	option := Option{ID: "preset", Kind: "preset", Target: name, server: name, assemble: func(a *assembly) schema.Server {
		server := schema.Server{Preset: name, Env: map[string]schema.Value{}}
		for variable, w := range a.variables(needs) {
			server.Env[variable] = a.value(variable, w)
		}
		switch name {
		case "filesystem":
			directory, given := a.ask("directory", input{Description: "The directory to serve; a relative one is under the config directory."})
			if server.Cwd = directory.text; !given {
				a.notes = append(a.notes, "it serves files/ in the config directory; make that directory, or set the server's cwd to another")
			}
		case "zapier", "composio":
			a.notes = append(a.notes, "its calls pass through the provider's cloud, and it can act on every app connected there; enable only what is needed, with a connection for each agent")
		}
		return server
	}}
	option.survey()
	return option
}

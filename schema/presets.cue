package presets

// A preset is a server. Where a config names one, the config's own fields
// replace the preset's, but env, headers and effects are merged by key.
presets: {
	// The built-in server.
	toolbox: {}
}

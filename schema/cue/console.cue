package schema

#Config: {
	// The web console.
	console?: #Console
}

// The console is the web interface.
#Console: {
	// Whether the console may edit the config.
	write_config?: bool
}

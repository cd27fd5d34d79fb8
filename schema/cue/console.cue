package schema

#Config: {
	// The web console and the admin API, which `serve` hosts.
	console?: #Console
}

// The console is the web interface.
#Console: {
	// Whether installing, connecting and subscribing write to the config directory. If not, they show the CUE to commit.
	write_config?: *true | bool
}

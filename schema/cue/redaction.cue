package schema

#Agent: {
	// What to keep from the agent's model. Its own secrets and tokens always are.
	redact?: #Redaction
}

// Each match in a result, error or resource becomes `<REDACT:CATEGORY:hash>`.
#Redaction: {
	// The built-in kinds of text to replace.
	profiles?: {
		// Private keys, JWTs, well-known API keys and passwords in URLs.
		credentials?: {}
		// Email addresses.
		email?: {}
		// IPv4 and IPv6 addresses.
		ip?: {}
		// Payment card numbers.
		card?: {}
	}
	// RE2 expressions to replace. The name becomes the category.
	patterns?: [#Name]: #Text
	// Texts to replace, in any case. The name becomes the category.
	keywords?: [#Name]: #Text
	// The tools, or patterns of tools, whose arguments get the originals back.
	restore?: [#Text]: {}
}

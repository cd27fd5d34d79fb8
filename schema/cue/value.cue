package schema

// Lower-case letters, digits, `-` and `_`, with no `__` and no final `_`.
#Name: =~"^[a-z0-9](_?[a-z0-9-])*$" & =~"^.{1,64}$" @want("a name of up to 64 lower-case letters, digits, - and _, which starts with a letter or digit and has no __ and no final _")

// Text that is not empty.
#Text: !="" @want("text that is not empty")

// A path. `~` is the user's home, and a relative path starts at the config directory.
#Path: !="" @want("a path") @path()

// A length of time, such as `"30s"`, `"5m"`, `"2h"` or `"7d"`.
#Duration: =~"^([0-9]+(\\.[0-9]+)?(ms|s|m|h|d))+$" @want("a duration such as \"30s\", \"5m\", \"2h\" or \"7d\"")

// The name of an environment variable.
#Variable: =~"^[^=\\s\\x00]+$" @want("the name of an environment variable")

// An age or SSH public key.
#PublicKey: =~"^(age1|ssh-ed25519 |ssh-rsa )" @want("a public key that starts with age1, ssh-ed25519 or ssh-rsa")

// Text, or a reference to a secret.
#Value: string | #SecretReference

// A secret reference stands for a secret's value.
#SecretReference: {
	// The secret.
	secret!: #SecretName
	// Text around the value, which replaces its `{}`.
	format?: =~"\\{\\}" @want("text with {} where the secret goes")
}

// A name under `secrets`.
#SecretName: string @ref(secrets)

// A name under `recipients`.
#RecipientName: string @ref(recipients)

// A name under `servers`.
#ServerName: string @ref(servers)

// A name under `agents`.
#AgentName: string @ref(agents)

// A name under `channels`.
#ChannelName: string @ref(channels)

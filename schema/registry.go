package schema

// Registry says where `search` and `add` look for servers.
type Registry struct {
	URL string `json:"url,omitzero"`
}

package schema

// Registry says where `search` and `add` look for servers.
type Registry struct {
	URL           string   `json:"url,omitzero"`
	AllowNetworks []string `json:"allow_networks,omitempty"`
	CAFile        string   `json:"ca_file,omitzero"`
}

package home

import "duduclaw.dev/duduclaw/schema"

// Applied is applied.json: the config in force, without secrets.
type Applied struct {
	Version   int           `json:"version"`
	Revision  string        `json:"revision"`
	ConfigDir string        `json:"config_dir"`
	Config    schema.Config `json:"config"` // only the agents that this host runs
}

// RuntimeSecrets is runtime.age: the secrets of keys, channels and the store.
type RuntimeSecrets struct {
	Version int                 `json:"version"`
	Secrets schema.SecretValues `json:"secrets,omitempty"`
}

// ReadApplied reads applied.json. Before the first apply, the error is fs.ErrNotExist.
func (h *Home) ReadApplied() (*Applied, error) { return readFile[Applied](h.AppliedPath()) }

// ReadRuntimeSecrets opens runtime.age.
func (h *Home) ReadRuntimeSecrets() (*RuntimeSecrets, error) {
	return readSealed[RuntimeSecrets](h, h.RuntimePath())
}

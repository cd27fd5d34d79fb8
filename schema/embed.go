package schema

import "embed"

// CUE holds the schema, cue/*.cue, which has a file for each feature.
//
//go:embed cue/*.cue
var CUE embed.FS

// Presets is the CUE source of the servers that `preset` can name.
//
//go:embed presets.cue
var Presets string

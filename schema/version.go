package schema

import "cmp"

// release is set by the linker in a release build.
var release string //nolint:gochecknoglobals // -X can set nothing else

// Version is the version of this build.
func Version() string { return cmp.Or(release, "dev") }

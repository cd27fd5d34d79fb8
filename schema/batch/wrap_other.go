//go:build !windows

package batch

import "os/exec"

// Wrap does nothing, as only Windows has batch files.
func Wrap(*exec.Cmd) error { return nil }

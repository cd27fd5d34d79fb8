//go:build !unix

package cli

import "io"

// onlyInForeground has nothing to do where there is no job control.
func onlyInForeground(stdin io.Reader) io.Reader { return stdin }

//go:build !linux

package watch

import "os"

// beingWritten is false: only Linux tells whether a file is open for writing.
func beingWritten(*os.File) bool { return false }

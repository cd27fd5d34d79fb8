//go:build !linux

package stdio

// widenPipe is possible only on Linux.
func widenPipe(any) {}

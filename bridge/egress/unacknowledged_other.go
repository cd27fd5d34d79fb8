//go:build unix && !linux

package egress

import "syscall"

// hasUnacknowledged has no proof to offer here: a reset empties the send queue.
func hasUnacknowledged(syscall.RawConn) bool { return false }

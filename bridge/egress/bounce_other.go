//go:build unix && !linux

package egress

import "syscall"

// bounced has no proof to offer here: a reset empties the send queue.
func bounced(syscall.RawConn) bool { return false }

package egress

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// hasUnacknowledged reports whether some of what we wrote has not reached the
// peer's kernel. The segment that closes a connection acknowledges all that
// came before it, so after an orderly close this is proof.
func hasUnacknowledged(socket syscall.RawConn) (outstanding bool) {
	err := socket.Control(func(fd uintptr) {
		queued, err := unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ)
		outstanding = err == nil && queued > 0
	})
	return err == nil && outstanding
}

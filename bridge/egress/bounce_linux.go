package egress

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// bounced reports whether a peer that has hung up turns back what we wrote: it
// resets the connection and leaves some of that unacknowledged. The hang-up
// alone is no proof, since a server may go on reading after it.
func bounced(socket syscall.RawConn) bool {
	const longestRoundTrip = time.Second
	for pause := 50 * time.Microsecond; pause < longestRoundTrip; pause *= 2 {
		var reset, unacknowledged bool
		err := socket.Control(func(fd uintptr) {
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			reset = err == nil && info.State == unix.BPF_TCP_CLOSE
			queued, err := unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ)
			unacknowledged = err == nil && queued > 0
		})
		if err != nil || reset || !unacknowledged {
			return unacknowledged
		}
		time.Sleep(pause)
	}
	return false
}

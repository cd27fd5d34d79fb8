package stdio

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// widenPipe lets a pipe hold a long message in fewer turns. It is done only
// once one has passed, as all of a user's pipes share a quota.
func widenPipe(stream any) {
	if conn, ok := stream.(syscall.Conn); ok {
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) }) // only speed depends on it
		}
	}
}

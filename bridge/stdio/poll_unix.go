//go:build unix

package stdio

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// pollable hands an inherited pipe to Go's poller, so that one thread serves
// both directions and no call waits for another thread to wake. A terminal or
// file is left alone: others share its mode.
func pollable(file *os.File) (polled *os.File, restore func()) {
	info, err := file.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return file, func() {}
	}
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil || unix.SetNonblock(fd, true) != nil {
		return file, func() {}
	}
	polled = os.NewFile(uintptr(fd), file.Name())
	return polled, func() {
		closeAll(polled)
		_ = unix.SetNonblock(int(file.Fd()), false) // for whoever reads or writes it after us
	}
}

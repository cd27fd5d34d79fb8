//go:build unix

package cli

import (
	"errors"
	"io"
	"os/signal"
	"syscall"
	"time"
)

// onlyInForeground keeps a read of the terminal from stopping a background
// job: the read waits for the foreground, and the rest of the process goes on.
func onlyInForeground(stdin io.Reader) io.Reader {
	if !isTerminal(stdin) {
		return stdin
	}
	signal.Ignore(syscall.SIGTTIN) // the read fails with EIO instead
	return patientTerminal{stdin}
}

type patientTerminal struct{ io.Reader }

func (t patientTerminal) Read(p []byte) (int, error) {
	for {
		if n, err := t.Reader.Read(p); !errors.Is(err, syscall.EIO) {
			return n, err
		}
		time.Sleep(250 * time.Millisecond)
	}
}

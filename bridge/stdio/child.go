package stdio

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
)

// stopStep is how long a server gets to exit, first after its input closes and
// then after it is asked to. Closing comes first as it also ends a container.
const stopStep = time.Second

// Options say which server to start, and for whom.
type Options struct {
	Agent   string
	Name    string
	Server  schema.Server
	Secrets schema.SecretValues
	Client  wire.Peer
	Log     *slog.Logger
}

// A child is a running server.
type child struct {
	*wire.Conn
	name   string
	stdin  *os.File
	writer *lineWriter
	output *childOutput
	family *family
	spoke  atomic.Bool // it has sent a message, so a call may have followed the handshake

	exited   chan struct{} // the process has ended
	finished chan struct{} // and so has everything that it started or was asked
}

// Start starts a server in a minimal environment and returns the pipe to it.
func Start(options Options) (wire.Pipe, error) {
	output := newChildOutput(options)
	cmd, err := command(options)
	if err == nil {
		var c *child
		if c, err = start(cmd, options, output); err == nil {
			return c, nil
		}
	}
	return nil, wire.Mark(fmt.Errorf("cannot start server %q: %s", options.Name, output.mask.Replace(err.Error())), wire.ErrNotRun)
}

func start(cmd *exec.Cmd, options Options, output *childOutput) (*child, error) {
	// Our own pipes, as those of exec.Cmd close when the process exits, read or not.
	childIn, stdin, errIn := os.Pipe()
	stdout, childOut, errOut := os.Pipe()
	stderr, childErr, errErr := os.Pipe()
	defer closeAll(childIn, childOut, childErr)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, childErr

	c := &child{name: options.Name, stdin: stdin, output: output, exited: make(chan struct{}), finished: make(chan struct{})}
	err := errors.Join(errIn, errOut, errErr)
	if err == nil {
		c.family, err = startFamily(cmd)
	}
	if err != nil {
		closeAll(stdin, stdout, stderr)
		return nil, err
	}
	c.writer = newLineWriter(stdin)
	c.Conn = wire.NewConn(c.writer.send, options.Client)
	go c.supervise(cmd, stdout, stderr)
	return c, nil
}

func (c *child) supervise(cmd *exec.Cmd, stdout, stderr *os.File) {
	defer close(c.finished)
	stdoutRead, stderrRead := make(chan struct{}), make(chan struct{})
	go func() {
		c.output.drain(stderr)
		close(stderrRead)
	}()
	go func() {
		c.read(stdout)
		close(stdoutRead)
		c.stop() // with its output closed, it is of no more use
	}()

	_ = cmd.Wait() // ProcessState has the outcome
	close(c.exited)
	c.family.kill()
	c.writer.close()
	// A process that left the family may keep the pipes open for ever.
	awaitFor(stopStep, stdoutRead)
	awaitFor(stopStep, stderrRead)
	closeAll(c.stdin, stdout, stderr)

	meaning := " before its first answer; check its command, args and env"
	if c.spoke.Load() {
		meaning = ", so the outcome of a call in flight is unknown"
	}
	ended := fmt.Errorf("server %q ended (%s)%s%s", c.name, cmd.ProcessState, meaning, c.output.lastWords())
	c.Shutdown(wire.Mark(ended, wire.ErrConnectionLost))
}

func (c *child) read(stdout *os.File) {
	for lines := newLineReader(stdout, wire.MaxMessageSize); ; {
		line, err := lines.next()
		if err == nil {
			if m, err := wire.Parse(line); err == nil {
				c.spoke.Store(true)
				c.Receive(m)
			} else if id := brokenReplyID(line); c.Pending(id) {
				c.Fail(id, fmt.Errorf("server %q sent a reply that is not JSON-RPC", c.name))
			} else {
				c.output.record(line)
			}
		} else if oversize, ok := errors.AsType[*oversizeError](err); ok {
			c.ReceiveFor(oversize.id(), wire.NewError(nil, fmt.Errorf("server %q answered, but %w", c.name, err)))
		} else {
			return
		}
	}
}

// Close implements wire.Pipe.
func (c *child) Close() error {
	c.Shutdown(wire.Mark(fmt.Errorf("server %q was stopped, so the outcome of a call in flight is unknown", c.name), wire.ErrConnectionLost))
	c.stop()
	<-c.finished
	return nil
}

func (c *child) stop() {
	c.writer.close()
	awaitFor(stopStep, c.writer.done)
	closeAll(c.stdin)
	if !awaitFor(stopStep, c.exited) {
		c.family.terminate()
		if !awaitFor(stopStep, c.exited) {
			c.family.kill()
		}
	}
}

func awaitFor(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // a pipe holds nothing that closing could lose
	}
}

package stdio

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
)

const (
	// drainTime is how long calls in flight may take once the client has closed our input.
	drainTime = 10 * time.Second
	// flushTime is how long the client gets to read our last messages.
	flushTime = 5 * time.Second
)

// An Upstream is what Serve relays to.
type Upstream interface {
	wire.Pipe
	// ClientLeft says that the client will send nothing more.
	ClientLeft()
	// RefusedAmbiguous says that the client sent what a server could read differently.
	RefusedAmbiguous()
}

// Serve relays between a client on in and out and the pipe that open returns,
// until the client leaves or ctx ends.
func Serve(ctx context.Context, in, out *os.File, open func(client wire.Peer) Upstream) error {
	in, restoreIn := pollable(in)
	defer restoreIn()
	out, restoreOut := pollable(out)
	defer restoreOut()

	writer := newLineWriter(out)
	server := &struct{ Upstream }{} // the Conn and the pipe each need the other
	client := wire.NewConn(writer.send, server)
	server.Upstream = open(client)

	var err error
	inputEnded := make(chan error, 1)
	go func() { inputEnded <- readClient(in, client, writer, server) }()
	select {
	case err = <-inputEnded:
		server.ClientLeft()
		drain(ctx, client, writer)
	case <-writer.done:
	case <-ctx.Done():
	}

	err = errors.Join(err, server.Close())
	writer.close()
	select {
	case <-writer.done:
	case <-time.After(flushTime):
	}
	return err
}

// A timedReader notes when its last read returned.
type timedReader struct {
	*os.File
	lastRead time.Time
}

func (r *timedReader) Read(p []byte) (int, error) {
	n, err := r.File.Read(p)
	r.lastRead = time.Now()
	return n, err
}

func readClient(in *os.File, client *wire.Conn, writer *lineWriter, server Upstream) error {
	source := &timedReader{File: in}
	for lines := newLineReader(source, wire.MaxMessageSize); ; {
		line, err := lines.next()
		if err == nil {
			if m, refusal := wire.ParseStrict(line); refusal != nil {
				if refusal.Code() == wire.CodeRefused {
					server.RefusedAmbiguous()
				}
				writer.send(refusal)
			} else {
				m.Arrived = source.lastRead
				client.Receive(m)
			}
		} else if oversize, ok := errors.AsType[*oversizeError](err); ok {
			writer.send(wire.NewError(&wire.Message{ID: oversize.id()}, &wire.Error{Code: wire.CodeInvalidRequest, Message: err.Error()}))
		} else if errors.Is(err, io.EOF) {
			return nil
		} else {
			return err
		}
	}
}

// drain waits for the replies that a client which sends no more is still owed.
func drain(ctx context.Context, client *wire.Conn, writer *lineWriter) {
	client.FailAll(errors.New("the client has closed its input"))
	for _, request := range client.Incoming().Requests() {
		if request.Method == wire.MethodListen && client.Incoming().Cancel(request.ID, "") {
			writer.send(wire.NewListenEnd(request))
		}
	}
	select {
	case <-client.Incoming().Idle():
	case <-writer.done:
	case <-ctx.Done():
	case <-time.After(drainTime):
	}
}

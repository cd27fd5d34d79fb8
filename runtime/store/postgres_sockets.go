package store

import (
	"context"
	"net"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// sockets knows a pool's connections, to end them when the database falls
// silent. A statement on one would otherwise wait for as long as TCP tries.
type sockets struct {
	dial pgconn.DialFunc
	all  sync.Map // with *socket keys
}

type socket struct {
	net.Conn
	among *sockets
}

func (s *sockets) open(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := s.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	opened := &socket{conn, s}
	s.all.Store(opened, nil)
	return opened, nil
}

func (s *socket) Close() error {
	s.among.all.Delete(s)
	return s.Conn.Close()
}

func (s *sockets) closeAll() {
	for each := range s.all.Range {
		each.(*socket).Close()
	}
}

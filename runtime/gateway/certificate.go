package gateway

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/schema"
)

// A certificate is read again when either of its files changes, as at a renewal.
type certificate struct {
	files schema.TLS
	log   *slog.Logger

	mu       sync.Mutex
	modified [2]time.Time
	loaded   *tls.Certificate
	reported string
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var modified [2]time.Time
	for i, path := range []string{c.files.CertFile, c.files.KeyFile} {
		if info, err := os.Stat(path); err == nil {
			modified[i] = info.ModTime()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded != nil && modified == c.modified {
		return c.loaded, nil
	}
	switch loaded, err := c.read(); {
	case err == nil:
		c.loaded, c.modified, c.reported = &loaded, modified, ""
	case c.loaded == nil:
		return nil, fmt.Errorf("the gateway's certificate cannot be used: %w; check gateway.tls", err)
	case err.Error() != c.reported: // it is tried again, as the cure may be a new owner, which changes no time
		c.reported = err.Error()
		c.log.Warn("the gateway's new certificate cannot be used, so the old one stays", "error", err)
	}
	return c.loaded, nil
}

func (c *certificate) read() (tls.Certificate, error) {
	const limit = 1 << 20
	chain, errChain := schema.ReadFile(c.files.CertFile, limit)
	key, errKey := schema.ReadFile(c.files.KeyFile, limit)
	if err := cmp.Or(errChain, errKey); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}

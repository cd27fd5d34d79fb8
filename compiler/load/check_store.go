package load

import (
	"net"
	"strconv"
	"strings"

	"duduclaw.dev/duduclaw/schema"
)

func (c *checker) checkStore() {
	store := c.config.Store
	if url := store.Postgres.Text; url != "" && !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		c.errorf(at("store", "postgres"), `this is not a postgres:// URL; to name a secret, write postgres: secret: "NAME"`)
	}
	if store.AuditRetention != 0 && store.Postgres == (schema.Value{}) {
		c.errorf(at("store", "audit_retention"), "only PostgreSQL keeps audit records, and a home's own log is rotated by size; remove this, or set store.postgres")
	}
	if bind := c.config.Metrics.Bind; bind != "" {
		host, port, err := net.SplitHostPort(bind)
		if _, errPort := strconv.ParseUint(port, 10, 16); err != nil || errPort != nil || !schema.IsLoopbackHost(host) {
			c.errorf(at("metrics", "bind"), `this listener asks for no key, so it needs a loopback address such as "127.0.0.1:9464"; other hosts can read the gateway's /metrics with a key that has a role`)
		}
	}
}

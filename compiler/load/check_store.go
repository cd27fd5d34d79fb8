package load

import "strings"

func (c *checker) checkStore() {
	if url := c.config.Store.Postgres.Text; url != "" && !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		c.errorf(at("store", "postgres"), `this is not a postgres:// URL; to name a secret, write postgres: secret: "NAME"`)
	}
}

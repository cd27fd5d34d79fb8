package load

import (
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

func (c *checker) checkChannel() {
	for name, channel := range c.config.Channels {
		path := at("channels", name)
		if channel.Webhook == (schema.Value{}) {
			c.errorf(path.to("webhook"), "the webhook is empty; give its URL")
		}
		c.checkRoute(path, schema.Remote{AllowNetworks: channel.AllowNetworks})
		if url, known := knownURL(channel.Webhook); known {
			if _, _, err := reach.Declare(url, channel.AllowNetworks); err != nil {
				c.errorf(path.to("webhook"), "%v", err)
			}
		}
	}
	for name, skill := range c.config.Skills {
		// Only a warning: an earlier revision may name a file that has gone since.
		if _, err := skill.Read(); err != nil {
			c.warnf(at("skills", name, "file"), "cannot read the skill: %v", err)
		}
	}
}

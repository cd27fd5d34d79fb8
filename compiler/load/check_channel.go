package load

import "duduclaw.dev/duduclaw/schema"

func (c *checker) checkChannel() {
	for name, channel := range c.config.Channels {
		path := at("channels", name)
		if channel.Webhook == (schema.Value{}) {
			c.errorf(path.to("webhook"), "the webhook is empty; give its URL")
		}
		c.checkDestination(path, "webhook", channel.Webhook, channel.AllowNetworks)
	}
	for name, skill := range c.config.Skills {
		// Only a warning: an earlier revision may name a file that has gone since.
		if _, err := skill.Read(); err != nil {
			c.warnf(at("skills", name, "file"), "cannot read the skill: %v", err)
		}
	}
}

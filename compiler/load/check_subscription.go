package load

import (
	"time"

	"duduclaw.dev/duduclaw/schema"
)

func (c *checker) checkSubscription() {
	for agent, declared := range c.config.Agents {
		for name, subscription := range declared.Subscriptions {
			path := at("agents", agent, "subscriptions", name)
			c.checkEventSource(path, agent, subscription)
			if size := len(subscription.Arguments); size > schema.MaxEventArguments {
				c.errorf(path.to("arguments"), "these are %d bytes of JSON, and the limit is %d; split the subscription in two", size, schema.MaxEventArguments)
			}
			if age := subscription.MaxAge; age != nil && (time.Duration(*age) < time.Second || time.Duration(*age) > schema.EventRetention) {
				c.errorf(path.to("max_age"), `this must be from "1s" to "7d"`)
			}
		}
	}
}

func (c *checker) checkEventSource(path Path, agent string, subscription schema.Subscription) {
	if _, declared := c.config.Servers[subscription.Server]; !declared {
		return // reported already
	}
	switch server, granted := c.config.GrantedServer(agent, subscription.Server); {
	case !granted:
		c.errorf(path.to("server"), "agent %q is not granted this server; add servers: %q: {} to the agent", agent, subscription.Server)
	case server.IsToolbox():
		c.errorf(path.to("server"), "the toolbox has no events; name a server with a url or a command")
	case subscription.Delivery == schema.DeliveryWebhook && c.config.WebhookObstacle(server) != "":
		c.errorf(path.to("delivery"), `%s; provide that, or use "auto"`, c.config.WebhookObstacle(server))
	}
}

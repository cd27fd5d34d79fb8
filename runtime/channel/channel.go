// Package channel posts messages to the declared Slack, Discord and plain webhooks.
package channel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/reach"
	"duduclaw.dev/duduclaw/schema/text"
)

const sendTimeout = 15 * time.Second

// ErrNotTaken marks a failure that may pass, and after which the message was certainly not posted.
var ErrNotTaken = errors.New("try again later")

// A Channel is a declared channel with its secret resolved.
type Channel struct {
	Name   string
	Format schema.ChannelFormat

	declared schema.Channel
	url      string
}

// Find returns a channel of a config that is applied in h.
func Find(h *home.Home, config *schema.Config, name string) (*Channel, error) {
	declared, ok := config.Channels[name]
	if !ok {
		return nil, fmt.Errorf("no channel %q is declared%s", name, text.DidYouMean(name, slices.Collect(maps.Keys(config.Channels))))
	}
	runtime := &home.RuntimeSecrets{}
	var err error
	if declared.Webhook.Secret != "" {
		if runtime, err = h.ReadRuntimeSecrets(); err != nil {
			return nil, err
		}
	}
	c := &Channel{Name: name, declared: declared}
	if c.url, err = runtime.Secrets.Resolve(declared.Webhook); err != nil {
		return nil, err
	}
	webhook, _, err := reach.Declare(c.url, declared.AllowNetworks)
	if err != nil {
		return nil, fmt.Errorf("channel %q: %w", name, err)
	}
	if c.Format = declared.Format; c.Format == "" {
		c.Format = formatOf(webhook)
	}
	return c, nil
}

func formatOf(webhook *url.URL) schema.ChannelFormat {
	switch strings.ToLower(webhook.Hostname()) {
	case "hooks.slack.com", "hooks.slack-gov.com":
		return schema.ChannelSlack
	case "discord.com", "discordapp.com", "ptb.discord.com", "canary.discord.com":
		return schema.ChannelDiscord
	default:
		return schema.ChannelPlain
	}
}

// Limit is the number of characters that one message may have.
func (c *Channel) Limit() int {
	if c.Format == schema.ChannelDiscord {
		return 2000
	}
	return 40000
}

// Send posts a message once, on an agent's behalf. Its mentions are made inert.
func (c *Channel) Send(ctx context.Context, agent, message string) error {
	if err := c.post(ctx, agent, message); err != nil {
		return fmt.Errorf("cannot send to channel %q: %w", c.Name, err)
	}
	return nil
}

func (c *Channel) post(ctx context.Context, agent, message string) error {
	if length := utf8.RuneCountInString(message); length > c.Limit() {
		return fmt.Errorf("the message has %d characters, and the channel takes %d", length, c.Limit())
	}
	body, err := json.Marshal(c.body(agent, strings.ToValidUTF8(message, "\uFFFD")), json.Deterministic(true))
	if err != nil {
		return err
	}
	client, err := egress.NewClient(egress.Options{URL: c.url, AllowNetworks: c.declared.AllowNetworks, CAFile: c.declared.CAFile})
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	client.CheckRedirect = egress.StayOnOrigin
	ctx, stop := context.WithTimeout(ctx, sendTimeout)
	defer stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return egress.Scrub(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := egress.Do(client, request)
	if egress.IsNotSent(err) && !egress.IsRefused(err) {
		return fmt.Errorf("%w; %w", err, ErrNotTaken)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return fmt.Errorf("its webhook answered %d %s; %w", status, http.StatusText(status), ErrNotTaken)
	case status/100 != 2:
		return fmt.Errorf("its webhook answered %d %s", status, http.StatusText(status))
	}
	return nil
}

func (c *Channel) body(agent, message string) map[string]any {
	switch c.Format {
	case schema.ChannelSlack:
		// Slack's mentions and disguised links are all in angle brackets.
		escaped := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(message)
		return map[string]any{"text": escaped, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}
	case schema.ChannelDiscord:
		const suppressEmbeds = 1 << 2
		return map[string]any{"content": message, "allowed_mentions": map[string][]string{"parse": {}}, "flags": suppressEmbeds}
	default:
		return map[string]any{"text": withoutMentions(message), "agent": agent, "channel": c.Name}
	}
}

// withoutMentions breaks, with a zero-width space, what calls a whole room and what
// names a user by id: Mattermost, Google Chat and others take a plain body's text too.
func withoutMentions(message string) string {
	mention := regexp.MustCompile(`(?i)\B@(?:all|channel|everyone|here)\b|<(?:@|users/|!(?:channel|everyone|here|subteam))`)
	return mention.ReplaceAllStringFunc(message, func(found string) string { return found[:1] + "\u200b" + found[1:] })
}

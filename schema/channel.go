package schema

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Channel is a place that messages can be sent to.
type Channel struct {
	Webhook       Value         `json:"webhook,omitzero"`
	Format        ChannelFormat `json:"format,omitzero"` // empty means that the webhook's host decides
	AllowNetworks []string      `json:"allow_networks,omitempty"`
	CAFile        string        `json:"ca_file,omitzero"`
}

// A ChannelFormat is the shape of the body that a webhook takes.
type ChannelFormat string

// The formats.
const (
	ChannelPlain   ChannelFormat = "plain"
	ChannelSlack   ChannelFormat = "slack"
	ChannelDiscord ChannelFormat = "discord"
)

// Values lists the fields that may refer to a secret.
func (c Channel) Values() []Value { return []Value{c.Webhook} }

// A Skill is a Markdown file that agents can read.
type Skill struct {
	File        string `json:"file"`
	Description string `json:"description,omitzero"`
}

// Read returns the skill's text as its file has it now.
func (s Skill) Read() (string, error) {
	const limit = 256 << 10
	info, err := os.Stat(s.File)
	if err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > limit {
		return "", fmt.Errorf("%s must be a text file of at most %d KiB", s.File, limit>>10)
	}
	file, err := os.Open(s.File)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	_, err = io.Copy(&text, transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	return text.String(), err
}

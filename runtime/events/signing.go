package events

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"duduclaw.dev/duduclaw/runtime/clock"
	"duduclaw.dev/duduclaw/runtime/store"
)

const (
	secretPrefix = "whsec_"
	// RotationGrace is how long a signing secret is accepted once it has been replaced.
	RotationGrace = 15 * time.Minute
)

// Why a delivery is not believed. The texts go to the audit log.
var (
	errBadSignature       = errors.New("bad_signature")
	errBadTimestamp       = errors.New("bad_timestamp")
	errBadServerSignature = errors.New("bad_server_signature")
)

// signingSecrets are those of one subscription, the current one first.
type signingSecrets []signingSecret

type signingSecret struct {
	Secret string    `json:"secret"`
	Until  time.Time `json:"until,omitzero"` // zero for the current one
}

func (s signingSecret) expired() bool {
	return !s.Until.IsZero() && clock.IsOver(s.Until, RotationGrace)
}

func (s signingSecrets) live() signingSecrets {
	return slices.DeleteFunc(slices.Clone(s), signingSecret.expired)
}

func secretsOf(sub *store.Subscription) (secrets signingSecrets) {
	_ = json.Unmarshal(sub.Secrets, &secrets) // there are none until a webhook is made
	return secrets
}

func keepSecrets(sub *store.Subscription, secrets signingSecrets) (err error) {
	sub.Secrets, err = json.Marshal(secrets)
	return err
}

// rotate gives a subscription a new secret, which its driver then gives to the server.
func rotate(sub *store.Subscription) error {
	sub.Webhook.RefreshNow = true
	return keepSecrets(sub, secretsOf(sub).rotated())
}

// Rotate replaces the signing secret of a webhook subscription. The old one is accepted for RotationGrace.
func Rotate(ctx context.Context, s *store.Store, id string) (store.Subscription, error) {
	return s.UpdateSubscription(ctx, id, func(sub *store.Subscription) error {
		if sub.Webhook.URL == "" {
			return fmt.Errorf("subscription %s has no webhook, and so no secret to rotate", Key(sub.Agent, sub.Name))
		}
		sub.Nudge = true
		return rotate(sub)
	})
}

// rotated returns the secrets with a new current one.
func (s signingSecrets) rotated() signingSecrets {
	key := make([]byte, 32)
	rand.Read(key)
	old := s.live()
	if len(old) > 0 {
		old[0].Until = time.Now().Add(RotationGrace)
	}
	return append(signingSecrets{{Secret: secretPrefix + base64.StdEncoding.EncodeToString(key)}}, old...)
}

// verify checks a delivery's Standard Webhooks signature and timestamp.
// Only one that is truly signed gets errBadTimestamp.
func (s signingSecrets) verify(header http.Header, body []byte) error {
	for _, secret := range s {
		verifier, err := webhooks.NewWebhook(secret.Secret)
		if err != nil || secret.expired() {
			continue
		}
		switch err := verifier.Verify(body, header); {
		case err == nil:
			return nil
		case errors.Is(err, webhooks.ErrMessageTooOld), errors.Is(err, webhooks.ErrMessageTooNew):
			if verifier.VerifyIgnoringTimestamp(body, header) == nil {
				return errBadTimestamp
			}
		}
	}
	return errBadSignature
}

// verifyServer checks the v1a signature, which a server that publishes keys must send.
func verifyServer(keys []ed25519.PublicKey, header http.Header, body []byte) error {
	const mostTried = 8
	if len(keys) == 0 {
		return nil
	}
	signed := slices.Concat([]byte(header.Get(webhooks.HeaderWebhookID)+"."+header.Get(webhooks.HeaderWebhookTimestamp)+"."), body)
	signatures := strings.Fields(header.Get(webhooks.HeaderWebhookSignature))
	for _, versioned := range signatures[:min(len(signatures), mostTried)] {
		encoded, isServers := strings.CutPrefix(versioned, "v1a,")
		signature, err := base64.StdEncoding.DecodeString(encoded)
		if isServers && err == nil && slices.ContainsFunc(keys, func(key ed25519.PublicKey) bool { return ed25519.Verify(key, signed, signature) }) {
			return nil
		}
	}
	return errBadServerSignature
}

// hideSigningSecrets cuts them out of a server's message, which may quote our request.
func hideSigningSecrets(message string) string {
	const base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
	pieces := strings.Split(message, secretPrefix)
	for i := 1; i < len(pieces); i++ {
		pieces[i] = strings.TrimLeft(pieces[i], base64Alphabet)
	}
	return strings.Join(pieces, secretPrefix+"…")
}

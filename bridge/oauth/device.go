package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"duduclaw.dev/duduclaw/schema/sleep"
)

const deviceGrant = "urn:ietf:params:oauth:grant-type:device_code"

// A DevicePrompt tells a person where to approve a login, from any device.
type DevicePrompt struct {
	URL  string `json:"url"`
	Code string `json:"code"`
}

// LoginByDevice runs the device code grant (RFC 8628). It calls show once, and
// returns when the person has answered or the code has expired.
func (s *Source) LoginByDevice(ctx context.Context, show func(DevicePrompt)) (Outcome, error) {
	terms, _, err := s.negotiateLogin(ctx, "")
	if err != nil {
		return Outcome{}, err
	}
	var device *oauth2.DeviceAuthResponse
	form := s.authorizeParams(terms)
	err = s.asClient(ctx, terms, form, func(ctx context.Context) (err error) {
		config := oauth2.Config{ClientID: terms.Client.ID, Endpoint: oauth2.Endpoint{DeviceAuthURL: terms.Endpoints.Device}}
		device, err = config.DeviceAuth(ctx, asOptions(form)...)
		return err
	})
	if err != nil {
		return Outcome{}, err
	}
	prompt := DevicePrompt{cmp.Or(device.VerificationURIComplete, device.VerificationURI), device.UserCode}
	if _, err := s.checkURL(prompt.URL); err != nil {
		return Outcome{}, fmt.Errorf("the provider's verification address cannot be used: %w", err)
	}
	show(prompt)
	tokens, err := s.awaitDevice(ctx, terms, device)
	if err != nil {
		return Outcome{}, err
	}
	return s.adopt(ctx, SignIn{Terms: terms, Tokens: tokens})
}

// awaitDevice polls by itself: the loop of x/oauth2 would repeat one client assertion, and gives up on any outage.
func (s *Source) awaitDevice(ctx context.Context, terms Terms, device *oauth2.DeviceAuthResponse) (Tokens, error) {
	const step = 5 * time.Second
	ctx, cancel := context.WithDeadlineCause(ctx, cmp.Or(device.Expiry, time.Now().Add(LoginLifetime)),
		errors.New("the code expired before it was approved; log in again"))
	defer cancel()
	for interval := cmp.Or(max(0, time.Duration(device.Interval)*time.Second), step); ; {
		if !sleep.For(ctx, interval) {
			return Tokens{}, context.Cause(ctx)
		}
		tokens, err := s.requestTokens(ctx, terms, url.Values{"grant_type": {deviceGrant}, "device_code": {device.DeviceCode}})
		switch answer, answered := errors.AsType[*providerError](err); {
		case err == nil:
			return tokens, nil
		case !answered, answer.code == "", answer.code == "slow_down":
			interval += step
		case answer.code != "authorization_pending":
			return Tokens{}, err
		}
	}
}

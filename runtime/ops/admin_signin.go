package ops

import (
	"cmp"
	"context"
	"errors"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/schema"
)

// A SignInStep is what a person has to do to finish a sign-in. The zero step means that it is done.
type SignInStep struct {
	AuthorizeURL string `json:"authorize_url,omitzero"`
	RedirectURI  string `json:"redirect_uri,omitzero"`
	UserCode     string `json:"user_code,omitzero"` // of the device grant, which finishes by itself
}

// SignIn starts the applied server's grant. A declared redirect URI wins over redirect.
func (a Admin) SignIn(ctx context.Context, account oauth.Account, redirect string) (step SignInStep, err error) {
	login, err := NewLogin(a.Opener, account, a.Actor)
	if err != nil {
		return step, err
	}
	switch settings := login.Server.Auth.OAuth; {
	case settings == nil:
		return step, login.Check(ctx)
	case settings.Grant == schema.GrantClient:
		_, err = login.AsClient(ctx)
	case settings.Grant == schema.GrantDevice:
		step, err = startDeviceLogin(ctx, login)
	default:
		step.RedirectURI = cmp.Or(settings.RedirectURI, redirect)
		step.AuthorizeURL, err = login.Begin(ctx, step.RedirectURI)
	}
	if errors.Is(err, oauth.ErrNoProvider) {
		return SignInStep{}, login.Check(ctx)
	}
	return step, err
}

// startDeviceLogin returns with the code to enter, and goes on asking the provider.
func startDeviceLogin(ctx context.Context, login *Login) (SignInStep, error) {
	prompts, ended := make(chan oauth.DevicePrompt, 1), make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), oauth.LoginLifetime)
		defer cancel()
		_, err := login.ByDevice(ctx, func(prompt oauth.DevicePrompt) { prompts <- prompt })
		ended <- err
	}()
	select {
	case prompt := <-prompts:
		return SignInStep{AuthorizeURL: prompt.URL, UserCode: prompt.Code}, nil
	case err := <-ended:
		return SignInStep{}, err
	}
}

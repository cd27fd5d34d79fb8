package secrets

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"duduclaw.dev/duduclaw/schema"
)

func TestSealedValuesComeBack(t *testing.T) {
	classic, errClassic := age.GenerateX25519Identity()
	hybrid, errHybrid := age.GenerateHybridIdentity()
	if errClassic != nil || errHybrid != nil {
		t.Fatal(errClassic, errHybrid)
	}
	for key, identity := range map[string]age.Identity{classic.Recipient().String(): classic, hybrid.Recipient().String(): hybrid} {
		config, keys := &schema.Config{Recipients: map[string]string{"me": key}}, &Keyring{identities: []age.Identity{identity}}
		for _, value := range []string{"a", "a\n", "a\r\n", " 密碼 ", strings.Repeat("a", MaxSize)} {
			sealed, err := Seal(config, "s", value)
			if err != nil {
				t.Fatal(err)
			}
			checkedOut := []byte(strings.ReplaceAll(string(sealed), "\n", "\r\n"))
			if got, err := keys.Open(checkedOut); got != value || StandingOf(config, "s", checkedOut) != (Standing{Recorded: true}) {
				t.Errorf("%.9q came back as %.9q, %v", value, got, err)
			}
		}
	}
}

func TestResolve(t *testing.T) {
	resolver := Resolver{Dir: t.TempDir(), Keys: new(Keyring)}
	file := filepath.Join(resolver.Dir, "token")
	if err := os.WriteFile(file, []byte("\uFEFFvalue\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	shell := func(script string) schema.Secret { return schema.Secret{Command: []string{"sh", "-c", script}} }
	for _, secret := range []schema.Secret{{File: file}, shell("cat token"), {Env: "UNSET_NAME", Default: new("value")}, {Template: "va${UNSET_NAME:-lue}"}} {
		if got, err := resolver.Resolve(t.Context(), "s", secret); got != "value" {
			t.Errorf("%+v gave %q, %v", secret, got, err)
		}
	}
	for want, secret := range map[string]schema.Secret{
		"exit status 3":      shell("echo canary; echo canary >&2; exit 3"),
		"empty":              shell("true"),
		"over the limit":     {Command: []string{"yes"}},
		"not UTF-8":          shell(`printf '\377\376'`),
		"not a regular file": {File: resolver.Dir},
	} {
		if _, err := resolver.Resolve(t.Context(), "s", secret); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%+v gave %v, want %q", secret, err, want)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := resolver.Resolve(ctx, "s", schema.Secret{Command: []string{"sleep", "600"}}); err == nil {
		t.Error("a command that hangs gave a value")
	}
}

func TestAPastedKeyOpensAPastedFile(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	sealed, errSeal := Seal(&schema.Config{Recipients: map[string]string{"me": identity.Recipient().String()}}, "s", "value")
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte("\uFEFF"+identity.String()+" \r\n  \r\n"), 0o600); err != nil || errSeal != nil {
		t.Fatal(err, errSeal)
	}
	identities, description := readIdentities(path)
	if got, err := (&Keyring{identities, []string{description}}).Open([]byte(strings.ReplaceAll(string(sealed), "\n", " \n  "))); got != "value" {
		t.Errorf("got %q, %v", got, err)
	}
}

package cli_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/armor"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/compiler/secrets"
)

// secretConfig grants nova those committed secrets, for those recipients.
func secretConfig(names []string, recipients ...string) string {
	config := "servers: up: command: \"testserver\"\nagents: nova: servers: up: {}\n"
	for _, name := range names {
		config += fmt.Sprintf("secrets: %[1]s: {}\nservers: up: env: V_%[1]s: secret: %[1]q\n", name)
	}
	for i, key := range recipients {
		config += fmt.Sprintf("recipients: r%d: %q\n", i, key)
	}
	return config
}

func secretSet(r *rig.Rig, name, value string) {
	r.T.Helper()
	if result := r.Try(value, "secret", "set", name); result.Status != 0 {
		r.T.Fatalf("secret set gave %+v", result)
	}
}

// secretOpen reads a committed secret with age alone.
func secretOpen(r *rig.Rig, name string, identity age.Identity) string {
	r.T.Helper()
	plain, err := age.Decrypt(armor.NewReader(strings.NewReader(applyRead(r, secrets.Path(r.Config, name)))), identity)
	r.Check(err)
	value, err := io.ReadAll(plain)
	r.Check(err)
	return string(value)
}

func TestSecretSetAndGenerate(t *testing.T) {
	t.Parallel()
	r, h := applyRig(t, secretConfig([]string{"token", "random"})+`secrets: outside: env: "MINE"`)
	r.Fails(`did you mean "token"`, "secret", "set", "tokn")
	r.Fails("comes from its env", "secret", "set", "outside")
	r.Fails("the value is empty", "secret", "set", "token")
	secretSet(r, "token", "two\nlines\n\n")
	r.Fails(`run "duduclaw secret set random"`, "apply", "--auto-approve")
	generated := strings.TrimSpace(r.Run("secret", "generate", "random"))
	r.Fails("--force", "secret", "generate", "random")
	r.Apply()
	bundle, err := h.ReadBundle("nova")
	r.Check(err)
	if bundle.Secrets["token"] != "two\nlines\n" || bundle.Secrets["random"] != generated || len(generated) != 64 {
		t.Errorf("the secrets are %q, and %q was generated", bundle.Secrets, generated)
	}
	if list := strings.Join(strings.Fields(r.Run("secret", "list")), " "); list != "NAME SOURCE STATE RECIPIENTS outside env set random age set first_host token age set first_host" {
		t.Errorf("the list is %s", list)
	}
}

func TestSecretRekey(t *testing.T) {
	t.Parallel()
	r, h := applyRig(t, "")
	names := []string{"token"}
	own, err := h.EnsureIdentity()
	r.Check(err)
	other, err := age.GenerateX25519Identity()
	r.Check(err)
	r.SetConfig(secretConfig(names, own.Recipient().String()))
	secretSet(r, "token", "canary\n")

	r.SetConfig(secretConfig(names, other.Recipient().String()))
	r.Fails("you would be locked out", "secret", "rekey")

	r.SetConfig(secretConfig(names, own.Recipient().String(), other.Recipient().String()))
	if result := r.Try("", "plan"); !strings.Contains(result.Stderr, "secret rekey") {
		t.Errorf("plan does not ask for a rekey: %+v", result)
	}
	if result := r.Try("", "secret", "rekey", "token", "token"); result.Stderr != "Rekeyed secrets/token.age.\n" || secretOpen(r, "token", other) != "canary" {
		t.Errorf("adding a reader gave %+v", result)
	}
	sealed := applyRead(r, secrets.Path(r.Config, "token"))
	if r.Run("secret", "rekey"); applyRead(r, secrets.Path(r.Config, "token")) != sealed {
		t.Error("a second rekey changed the file")
	}

	r.SetConfig(secretConfig(names, own.Recipient().String(), other.Recipient().String()) + `secrets: token: recipients: ["r0"]`)
	if result := r.Try("", "secret", "rekey"); !strings.Contains(result.Stderr, "get new values for token") {
		t.Errorf("removing a reader gave %+v", result)
	}
	if _, err := age.Decrypt(armor.NewReader(strings.NewReader(applyRead(r, secrets.Path(r.Config, "token")))), other); err == nil {
		t.Error("the removed reader still opens the file")
	}
}

func TestSecretForAnSSHKey(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	blob := slices.Concat([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"), public)
	r, h := applyRig(t, secretConfig([]string{"token"}, "ssh-ed25519 "+base64.StdEncoding.EncodeToString(blob)+" ci"))
	secretSet(r, "token", "canary")
	r.Fails("tried "+h.IdentityPath(), "apply", "--auto-approve")

	der, err := x509.MarshalPKCS8PrivateKey(private)
	r.Check(err)
	key := filepath.Join(t.TempDir(), "id_ed25519")
	r.Check(os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))
	r.Env = append(r.Env, "DUDUCLAW_IDENTITY="+key)
	r.Apply()
	if bundle, err := h.ReadBundle("nova"); err != nil || bundle.Secrets["token"] != "canary" {
		t.Errorf("the bundle is %v, %v", bundle, err)
	}
}

func TestSecretSetWarnsOfStrayWhiteSpace(t *testing.T) {
	t.Parallel()
	r := rig.New(t, gateConfig("")+`secrets: token: {}, servers: up: env: TOKEN: secret: "token"`)
	for value, stray := range map[string]bool{"a\r\n": false, "a\nb\n\n": false, "a \n": true, "a\n\n": true} {
		if result := r.Try(value, "secret", "set", "token"); result.Status != 0 || strings.Contains(result.Stderr, "white space") != stray {
			t.Errorf("%q gave %+v", value, result)
		}
	}
}

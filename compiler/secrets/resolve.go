package secrets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"time"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/batch"
)

// commandTimeout is how long a secret's command may take.
const commandTimeout = 30 * time.Second

// A Resolver gets the values of one config's secrets. It is safe for concurrent use.
type Resolver struct {
	Dir  string // the config directory
	Keys *Keyring
}

// Resolve reads a secret from its source, which may mean running its command.
// An error says what to do, and holds nothing that the source gave.
func (r Resolver) Resolve(ctx context.Context, name string, secret schema.Secret) (string, error) {
	switch {
	case secret.Env != "":
		return fromEnv(secret)
	case secret.File != "":
		return fromFile(secret.File)
	case len(secret.Command) > 0:
		return r.fromCommand(ctx, secret.Command)
	case secret.Template != "":
		value, err := schema.ExpandTemplate(secret.Template, os.LookupEnv)
		if err != nil || value == "" {
			return "", err
		}
		return value, checkValue(value)
	default:
		return r.fromCommitted(name)
	}
}

func fromEnv(secret schema.Secret) (string, error) {
	switch value := os.Getenv(secret.Env); {
	case value != "":
		return ReadValue(bytes.NewReader([]byte(value)))
	case secret.Default != nil:
		return *secret.Default, nil
	default:
		return "", fmt.Errorf("the environment variable %s is not set; set it and apply again", secret.Env)
	}
}

func fromFile(path string) (string, error) {
	// Opening a named pipe could wait for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file; name one, or use a command", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	value, err := ReadValue(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func (r Resolver) fromCommitted(name string) (string, error) {
	sealed, err := ReadSealed(Path(r.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf(`secrets/%s.age does not exist; run "duduclaw secret set %[1]s"`, name)
	} else if err != nil {
		return "", err
	}
	switch value, err := r.Keys.Open(sealed); {
	case errors.Is(err, errNotARecipient):
		return "", fmt.Errorf(`secrets/%s.age: %w; add the key that "duduclaw status" prints to recipients and have a reader run "duduclaw secret rekey", or set DUDUCLAW_IDENTITY`, name, err)
	case err != nil:
		return "", fmt.Errorf(`secrets/%s.age: %w; restore it from git, or run "duduclaw secret set %[1]s"`, name, err)
	default:
		return value, nil
	}
}

// fromCommand discards the command's stderr, which may hold the value.
func (r Resolver) fromCommand(ctx context.Context, command []string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, fmt.Errorf("no answer in %v", commandTimeout))
	defer cancel()
	output := &cappedOutput{overflow: cancel}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.WaitDelay = r.Dir, output, time.Second
	if err := batch.Wrap(cmd); err != nil {
		return "", fmt.Errorf("its command %s: %w", command[0], err)
	}
	// A command that leaves a daemon holding its stdout has still answered.
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) && !output.full() {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return "", fmt.Errorf("its command %s failed: %w; run it yourself to see why", command[0], err)
	}
	value, err := ReadValue(bytes.NewReader(output.data))
	if err != nil {
		return "", fmt.Errorf("the output of its command %s: %w", command[0], err)
	}
	return value, nil
}

type cappedOutput struct {
	data     []byte
	overflow func()
}

func (o *cappedOutput) full() bool { return len(o.data) > 2*MaxSize }

func (o *cappedOutput) Write(p []byte) (int, error) {
	if o.full() {
		o.overflow()
	} else {
		o.data = append(o.data, p...)
	}
	return len(p), nil
}

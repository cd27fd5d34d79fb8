package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) canAsk(c *cli.Context) bool { return isTerminal(a.stdin) && !c.Bool("json") }

// choose asks for one of some choices, and returns its index.
func (a *app) choose(ctx context.Context, question string, choices []string) (int, error) {
	a.say("%s", question)
	for i, choice := range choices {
		a.say("  %d. %s", i+1, text.Line(choice))
	}
	for {
		answer, err := a.askLine(ctx, fmt.Sprintf("Choose 1 to %d", len(choices)))
		if number, _ := strconv.Atoi(answer); err != nil || 1 <= number && number <= len(choices) {
			return number - 1, err
		}
	}
}

// askLine reads a line from the terminal, which gives no more than one at a time.
func (a *app) askLine(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(a.stderr, prompt+": ")
	return untilInterrupted(ctx, func() (string, error) {
		line, err := bufio.NewReader(a.stdin).ReadString('\n')
		if err != nil {
			return "", errors.New("no answer was given, and nothing was written")
		}
		return strings.TrimSpace(line), nil
	})
}

// readSecret reads all of stdin, or on a terminal one line without echo.
func (a *app) readSecret(ctx context.Context, name string) (string, error) {
	if !isTerminal(a.stdin) {
		return untilInterrupted(ctx, func() (string, error) { return secrets.ReadValue(a.stdin) })
	}
	terminal := int(a.stdin.Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	defer func() {
		_ = term.Restore(terminal, state) // after Ctrl-C, echo would stay off
		fmt.Fprintln(a.stderr)
	}()
	fmt.Fprintf(a.stderr, "Value of %s (hidden): ", name)
	return untilInterrupted(ctx, func() (string, error) {
		line, err := term.ReadPassword(terminal)
		if err != nil {
			return "", err
		}
		const longestLine = 4095 // Linux drops the rest without a word
		if len(line) >= longestLine {
			return "", errors.New("the value is too long for a terminal; pipe it in")
		}
		return secrets.ReadValue(bytes.NewReader(line))
	})
}

// readText reads all of stdin, which the error calls what.
func (a *app) readText(ctx context.Context, what string, limit int64) ([]byte, error) {
	data, err := untilInterrupted(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.stdin, limit+1)) })
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", what, err)
	} else if int64(len(data)) > limit {
		return nil, fmt.Errorf("cannot read %s: the input is larger than the limit of %d MiB", what, limit>>20)
	}
	return schema.DecodeText(data)
}

// untilInterrupted lets Ctrl-C end a read of stdin, which cannot itself be cancelled.
func untilInterrupted[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var input T
	done := make(chan error, 1)
	go func() {
		var err error
		input, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return input, err
	case <-ctx.Done():
		return none, errors.New("interrupted")
	}
}

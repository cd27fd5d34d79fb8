package load

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// The limits of a config.
const (
	maxSourceSize = 32 << 20
	maxLockSize   = 64 << 20
	maxDataSize   = 64 << 20
	maxMemory     = 2 << 30
	maxTime       = 15 * time.Second
)

type evaluatorKey struct{}

// WithEvaluator has every Load under ctx evaluate CUE in a process of its own,
// which must call ServeEvaluation. Only then do the limits of time and memory
// hold: CUE cannot be interrupted, and a stack that it overflows is fatal.
func WithEvaluator(ctx context.Context, command func(context.Context) (*exec.Cmd, error)) context.Context {
	return context.WithValue(ctx, evaluatorKey{}, command)
}

func evaluateWithinLimits(ctx context.Context, r request) (*evaluation, error) {
	command, isolated := ctx.Value(evaluatorKey{}).(func(context.Context) (*exec.Cmd, error))
	if !isolated {
		return evaluate(r), nil
	}
	limited, cancel := context.WithTimeout(ctx, 2*maxTime) // the process keeps its own time, unless it is stuck
	defer cancel()
	cmd, err := command(limited)
	var input, output bytes.Buffer
	if err == nil {
		cmd.Stdin, cmd.Stdout = &input, &output
		err = gob.NewEncoder(&input).Encode(r)
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start a process to evaluate the config: %w", err)
	}
	if err := cmd.Wait(); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return refusal("CUE gave out while evaluating the config (%v)", err), nil
	}
	evaluated := new(evaluation)
	return evaluated, gob.NewDecoder(&output).Decode(evaluated)
}

// ServeEvaluation is the process that WithEvaluator starts. It may leave CUE
// running, so the process must exit when it returns.
func ServeEvaluation(input io.Reader, output io.Writer) error {
	var r request
	if err := gob.NewDecoder(input).Decode(&r); err != nil {
		return err
	}
	debug.SetGCPercent(300) // most of what CUE allocates stays alive
	debug.SetMemoryLimit(maxMemory * 3 / 4)
	debug.SetMaxStack(256 << 20)
	return gob.NewEncoder(output).Encode(supervise(func() *evaluation { return evaluate(r) }, maxTime, maxMemory))
}

// supervise abandons an evaluation that passes a limit.
func supervise(run func() *evaluation, timeLimit time.Duration, memoryLimit uint64) *evaluation {
	done := make(chan *evaluation, 1)
	go func() { done <- run() }()
	deadline, tick := time.After(timeLimit), time.Tick(10*time.Millisecond)
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for {
		select {
		case evaluated := <-done:
			return evaluated
		case <-deadline:
			return refusal("evaluating the config passed the limit of %v", timeLimit)
		case <-tick:
			if metrics.Read(heap); heap[0].Value.Uint64() > memoryLimit {
				return refusal("evaluating the config passed the limit of %d MiB of memory", memoryLimit>>20)
			}
		}
	}
}

func refusal(format string, args ...any) *evaluation {
	message := fmt.Sprintf(format, args...) + "; look for a comprehension or a definition that multiplies, or split the config"
	return &evaluation{Diagnostics: Diagnostics{{Severity: Error, Message: message}}}
}

// Package bench measures the built binary beside its peers and floors. Run it with `just bench`.
//
// Times drift on a shared machine, so each target is a ratio within one run, and
// each figure is the median of interleaved rounds. A missed target is reported
// and fails nothing; a wrong answer fails.
package bench

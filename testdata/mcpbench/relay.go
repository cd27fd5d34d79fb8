package main

import (
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"runtime"
)

// relayMain copies bytes to and from a command and reads none of them. With
// a stat of the rules and a log line for each request, it is a floor for any
// stdio proxy in Go that keeps its rules current and records its calls.
func relayMain(args []string) error {
	fs := flag.NewFlagSet("relay", flag.ExitOnError)
	var stats []string
	fs.Func("stat", "file to stat before passing input on (repeatable)", func(path string) error {
		stats = append(stats, path)
		return nil
	})
	logPath := fs.String("log", os.DevNull, "file to append a line to before passing input on")
	_ = fs.Parse(args) // exits on error
	if fs.NArg() == 0 {
		return errors.New("a command is required")
	}
	// Blocking reads with threads to spare are quicker than Go's poller here.
	runtime.GOMAXPROCS(4)
	log, errLog := os.OpenFile(*logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	output, childOutput, errPipe := os.Pipe()
	cmd := exec.Command(fs.Arg(0), fs.Args()[1:]...)
	cmd.Stdout = childOutput
	input, errInput := cmd.StdinPipe()
	if err := errors.Join(errLog, errPipe, errInput, cmd.Start()); err != nil {
		return err
	}
	output.Fd() // makes it blocking

	line, ended := make([]byte, 220), make(chan error, 2)
	go func() { ended <- pump(os.Stdout, output, func() error { return nil }) }()
	go func() {
		ended <- pump(input, os.Stdin, func() error {
			for _, path := range stats {
				if _, err := os.Stat(path); err != nil {
					return err
				}
			}
			_, err := log.Write(line)
			return err
		})
	}()
	return <-ended
}

// pump is io.Copy with a step before each write, and without splicing.
func pump(to io.Writer, from io.Reader, step func() error) error {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = step()
		}
		if err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return err
		}
	}
}

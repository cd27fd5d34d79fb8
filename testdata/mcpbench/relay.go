package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
)

// relayMain passes messages on and reads none of them. With a stat of the rules
// and a log line for each request, it is a floor for any proxy or bridge in Go
// that keeps its rules current and records its calls.
func relayMain(args []string) error {
	fs := flag.NewFlagSet("relay", flag.ExitOnError)
	var stats []string
	fs.Func("stat", "file to stat before passing input on (repeatable)", func(path string) error {
		stats = append(stats, path)
		return nil
	})
	logPath := fs.String("log", os.DevNull, "file to append a line to before passing input on")
	url := fs.String("url", "", "relay to this Streamable HTTP endpoint, which must reply as JSON")
	_ = fs.Parse(args) // exits on error
	log, err := os.OpenFile(*logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	line := make([]byte, 220)
	gate := func() error {
		for _, path := range stats {
			if _, err := os.Stat(path); err != nil {
				return err
			}
		}
		_, err := log.Write(line)
		return err
	}
	switch {
	case *url != "":
		return relayToURL(*url, gate)
	case fs.NArg() > 0:
		return relayToCommand(exec.Command(fs.Arg(0), fs.Args()[1:]...), gate)
	}
	return errors.New("--url or a command is required")
}

func relayToCommand(cmd *exec.Cmd, gate func() error) error {
	// Blocking reads with threads to spare are quicker than Go's poller here.
	runtime.GOMAXPROCS(4)
	output, childOutput, errOutput := os.Pipe()
	cmd.Stdout = childOutput
	input, errInput := cmd.StdinPipe()
	if err := errors.Join(errOutput, errInput, cmd.Start()); err != nil {
		return err
	}
	output.Fd() // makes it blocking
	ended := make(chan error, 2)
	go func() { ended <- pump(os.Stdout, output, func() error { return nil }) }()
	go func() { ended <- pump(input, os.Stdin, gate) }()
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

func relayToURL(url string, gate func() error) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * concurrency, DisableCompression: true}}
	var session atomic.Value
	session.Store("")
	post := func(message []byte) error {
		request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(message))
		if err := errors.Join(err, gate()); err != nil {
			return err
		}
		request.Header = http.Header{"Content-Type": {"application/json"}, sessionHeader: {session.Load().(string)}}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		session.CompareAndSwap("", response.Header.Get(sessionHeader))
		if response.ContentLength <= 0 {
			return nil
		}
		reply := make([]byte, response.ContentLength, response.ContentLength+1)
		if _, err = io.ReadFull(response.Body, reply); err == nil {
			_, err = os.Stdout.Write(append(reply, '\n'))
		}
		return err
	}
	for lines := bufio.NewReader(os.Stdin); ; {
		message, err := lines.ReadBytes('\n')
		if err != nil {
			return nil //nolint:nilerr // the client has left
		}
		go func() {
			if err := post(message); err != nil {
				fmt.Fprintln(os.Stderr, "mcpbench:", err)
			}
		}()
	}
}

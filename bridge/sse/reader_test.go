package sse_test

import (
	"errors"
	"io"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"duduclaw.dev/duduclaw/bridge/sse"
)

func readAll(source io.Reader, limit int) (events []sse.Event, err error) {
	for reader := sse.NewReader(source, limit); ; {
		event, err := reader.Next()
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
}

func TestFields(t *testing.T) {
	stream := "\uFEFFid: 1\nretry: 500\ndata:\n\n: comment\r\n\r\nevent: message\rdata: a\rdata:  b\r\r" +
		"event: endpoint\ndata:/x\nretry: soon\n\nid: 2\ndata: cut"
	want := []sse.Event{
		{ID: "1", HasID: true, Retry: 500 * time.Millisecond, HasRetry: true, Data: []byte{}},
		{Data: []byte("a\n b")},
		{Type: "endpoint", Data: []byte("/x")},
	}
	if got, err := readAll(strings.NewReader(stream), 100); !reflect.DeepEqual(got, want) || !errors.Is(err, io.EOF) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLimit(t *testing.T) {
	const limit = 1 << 20
	large := strings.Repeat("x", limit)
	got, _ := readAll(strings.NewReader("data: "+large+"\n\ndata: next\n\n"), limit)
	if len(got) != 2 || string(got[0].Data) != large || string(got[1].Data) != "next" {
		t.Errorf("got %d events, want one at the limit and the next", len(got))
	}
	for _, stream := range []string{"data: x" + large + "\n\n", ":" + large + large, strings.Repeat("data: xxx\n", limit/2)} {
		if _, err := readAll(strings.NewReader(stream), limit); !errors.Is(err, sse.ErrTooLarge) {
			t.Errorf("%.12q…: got %v", stream, err)
		}
	}
}

// model reads a stream the slow and obvious way.
func model(stream string) (events []sse.Event) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, "\uFEFF")), "\n")
	var (
		event sse.Event
		data  []string
	)
	for _, line := range lines[:len(lines)-1] {
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		milliseconds, errRetry := strconv.ParseUint(value, 10, 40)
		switch {
		case line == "":
			if data != nil {
				event.Data = []byte(strings.Join(data, "\n"))
			}
			if event.Type == "message" {
				event.Type = ""
			}
			if data != nil || event.HasID || event.HasRetry {
				events = append(events, event)
			}
			event, data = sse.Event{}, nil
		case name == "data":
			data = append(data, value)
		case name == "event":
			event.Type = value
		case name == "id" && !strings.Contains(value, "\x00"):
			event.ID, event.HasID = value, true
		case name == "retry" && errRetry == nil:
			event.Retry, event.HasRetry = time.Duration(milliseconds)*time.Millisecond, true
		}
	}
	return events
}

func FuzzReader(f *testing.F) {
	f.Add("id: 1\r\ndata: a\r\ndata\r\n\r\nretry: 5\n\nevent: e\rdata: @\r\r", uint16(3))
	for _, padding := range []uint16{4088, 4089, 4090, 4091, 30000} {
		f.Add("data: @\r\n\r\ndata: @\ndata: b\n\n", padding)
	}
	f.Fuzz(func(t *testing.T, stream string, padding uint16) {
		stream = strings.Replace(stream, "@", strings.Repeat("x", int(padding)), 3)
		want := model(stream)
		for _, split := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.OneByteReader, iotest.HalfReader} {
			if got, _ := readAll(split(strings.NewReader(stream)), len(stream)); !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+.40v, want %+.40v", got, want)
			}
		}
	})
}

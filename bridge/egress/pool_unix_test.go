//go:build unix

package egress_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/egress"
)

const site = "https://example.com/"

func mustPost(t *testing.T, client *http.Client) {
	t.Helper()
	if got, err := fetch(client, http.MethodPost, site); err != nil {
		t.Fatal(got)
	}
}

func TestConnectionsAreReusedUntilTheServerHangsUp(t *testing.T) {
	var served atomic.Int32
	w := newWorld(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		fmt.Fprint(w, served.Add(1))
	})
	client := newClient(t, w.options)
	mustPost(t, client)
	mustPost(t, client)
	w.server.CloseClientConnections()
	mustPost(t, client)
	if served.Load() != 3 || len(w.dialled) != 2 {
		t.Errorf("%d requests on %d connections, want 3 on 2", served.Load(), len(w.dialled))
	}
}

func TestAConnectionAboutToTimeOutIsNotReused(t *testing.T) {
	w := newWorld(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Keep-Alive", "timeout=1, max=9") })
	client := newClient(t, w.options)
	mustPost(t, client)
	mustPost(t, client)
	if len(w.dialled) != 2 {
		t.Errorf("%d connections, want 2", len(w.dialled))
	}
}

func TestOnlyAnIdempotentRequestIsRepeatedOnceReceived(t *testing.T) {
	for method, want := range map[string]int32{http.MethodPost: 2, http.MethodGet: 3} {
		var served atomic.Int32
		client := newClient(t, newWorld(t, func(_ http.ResponseWriter, r *http.Request) {
			if _, _ = io.ReadAll(r.Body); served.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		}).options)
		mustPost(t, client)
		_, err := fetch(client, method, site)
		if served.Load() != want || (err != nil) != (method == http.MethodPost) || egress.IsNotSent(err) {
			t.Errorf("%s: served %d, want %d; error %v", method, served.Load(), want, err)
		}
	}
}

// A racingConn lets a test act between the check of an idle connection and the write.
type racingConn struct {
	*net.TCPConn
	beforeWrite *atomic.Pointer[func()]
}

func (c racingConn) Write(data []byte) (int, error) {
	if act := c.beforeWrite.Swap(nil); act != nil {
		(*act)()
	}
	return c.TCPConn.Write(data)
}

// racingClient calls the function in beforeWrite, if there is one, before its next write.
func racingClient(t *testing.T, w *world) (client *http.Client, beforeWrite *atomic.Pointer[func()]) {
	beforeWrite = new(atomic.Pointer[func()])
	w.options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := w.dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return racingConn{conn.(*net.TCPConn), beforeWrite}, nil
	}
	return newClient(t, w.options), beforeWrite
}

func TestAPostThatCrossesTheServersHangUpIsSentAgain(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can prove that the request did not arrive")
	}
	var served atomic.Int32
	w := newWorld(t, func(http.ResponseWriter, *http.Request) { served.Add(1) })
	client, beforeWrite := racingClient(t, w)
	mustPost(t, client)
	beforeWrite.Store(new(w.server.CloseClientConnections))
	mustPost(t, client)
	if served.Load() != 2 || len(w.dialled) != 2 {
		t.Errorf("%d requests on %d connections, want 2 on 2", served.Load(), len(w.dialled))
	}
}

func TestAPostIsNotSentAgainToAServerThatHangsUpButStillReads(t *testing.T) {
	var serversEnd atomic.Pointer[tls.Conn]
	w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		serversEnd.Store(conn.(*tls.Conn))
		fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	})
	client, beforeWrite := racingClient(t, w)
	mustPost(t, client)
	conn := serversEnd.Load()
	defer conn.Close()
	beforeWrite.Store(new(func() { _ = conn.CloseWrite() }))
	if _, err := fetch(client, http.MethodPost, site); err == nil || egress.IsNotSent(err) || len(w.dialled) != 1 {
		t.Errorf("got %v after %d connections", err, len(w.dialled))
	}
	if _, err := http.ReadRequest(bufio.NewReader(conn)); err != nil {
		t.Errorf("the request did not arrive: %v", err)
	}
}

func TestNoPostArrivesTwiceOrGetsAnothersAnswerAmidHangUps(t *testing.T) {
	var arrived, unsent sync.Map
	w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			if _, again := arrived.LoadOrStore(string(body), true); again {
				t.Errorf("%s arrived twice", body)
			}
			_, _ = w.Write(body)
		}
	})
	client := newClient(t, w.options)
	post := func(payload string, patience time.Duration) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, site, strings.NewReader(payload))
		response, err := client.Do(request)
		if err != nil {
			unsent.Store(payload, egress.IsNotSent(err))
			return
		}
		defer response.Body.Close()
		if answer, err := io.ReadAll(response.Body); err == nil && string(answer) != payload {
			t.Errorf("%s was answered with %s", payload, answer)
		}
	}
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for i := range 200 {
				patience := time.Minute
				switch rand.N(20) {
				case 0:
					w.server.CloseClientConnections()
				case 1, 2:
					patience = rand.N(200 * time.Microsecond)
				}
				post(fmt.Sprint(caller, ".", i), patience)
			}
		})
	}
	callers.Wait()
	w.server.Close()
	for payload := range arrived.Range {
		if claimed, _ := unsent.Load(payload); claimed == true {
			t.Errorf("%s arrived, though it was said not to have been sent", payload)
		}
	}
}

func TestCancellingEndsAStream(t *testing.T) {
	gone := make(chan struct{})
	client := newClient(t, newWorld(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(gone)
	}).options)
	ctx, cancel := context.WithCancel(t.Context())
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, site, nil)
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	time.AfterFunc(time.Millisecond, cancel)
	if _, err := io.ReadAll(response.Body); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	<-gone
}

func TestEndlessHeadersAreRefused(t *testing.T) {
	client := newClient(t, newWorld(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Padding", strings.Repeat("x", 2<<20))
	}).options)
	if got, _ := fetch(client, http.MethodPost, site); !strings.Contains(got, "over 1 MiB") {
		t.Errorf("got %.100q", got)
	}
}

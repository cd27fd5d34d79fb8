package eventserver

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
)

type message struct {
	ID     json.RawMessage
	Method string
	Params Params
}

func (s *Server) serve(ctx context.Context, m message, header http.Header, send func(object)) {
	result, failure := s.answer(ctx, Request{m.Method, header, m.Params}, func(n notification) {
		meta := object{"io.modelcontextprotocol/subscriptionId": m.ID}
		send(object{"jsonrpc": "2.0", "method": n.method, "params": with(n.params, "_meta", meta)})
	})
	switch {
	case failure != nil:
		send(object{"jsonrpc": "2.0", "id": m.ID, "error": failure})
	case result != nil:
		if !s.options.Sketch {
			result["resultType"] = "complete"
		}
		send(object{"jsonrpc": "2.0", "id": m.ID, "result": result})
	}
}

// ServeHTTP speaks Streamable HTTP, and serves the server card.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m message
	switch {
	case strings.HasSuffix(r.URL.Path, "/server-card"):
		s.serveCard(w, r)
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case json.NewDecoder(r.Body).Decode(&m) != nil:
		w.WriteHeader(http.StatusBadRequest)
	case m.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		_, _ = io.Copy(io.Discard, r.Body) // until then, a client that leaves goes unnoticed
		w.Header().Set("Content-Type", "text/event-stream")
		s.serve(r.Context(), m, r.Header, func(out object) {
			fmt.Fprintf(w, "data: %s\n\n", encode(out))
			_ = http.NewResponseController(w).Flush() // a lost client ends the context
		})
	}
}

func (s *Server) serveCard(w http.ResponseWriter, r *http.Request) {
	if s.options.SigningKey == nil {
		http.NotFound(w, r)
		return
	}
	public := s.options.SigningKey.Public().(ed25519.PublicKey)
	key := object{"kty": "OKP", "crv": "Ed25519", "kid": "1", "x": base64.RawURLEncoding.EncodeToString(public)}
	info := object{"io.modelcontextprotocol/events": object{"webhooks": object{"signingKeys": object{"keys": []object{key}}}}}
	endpoint := "http://" + r.Host + strings.TrimSuffix(r.URL.Path, "/server-card")
	w.Header().Set("Content-Type", "application/mcp-server-card+json")
	fmt.Fprintf(w, "%s", encode(object{"remotes": []object{{"url": endpoint, "extensionsInfo": info}}}))
}

// ServeLines speaks the stdio transport to each connection, until the listener is closed. See Main.
func (s *Server) ServeLines(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go s.serveLines(conn)
	}
}

func (s *Server) serveLines(conn net.Conn) {
	defer conn.Close()
	var writing sync.Mutex
	cancels := map[string]context.CancelFunc{}
	for lines := json.NewDecoder(conn); ; {
		var m message
		if lines.Decode(&m) != nil {
			break
		}
		if cancel := cancels[string(m.Params.RequestID)]; cancel != nil {
			cancel()
		} else if m.ID != nil {
			ctx, cancel := context.WithCancel(s.ctx)
			defer cancel()
			cancels[string(m.ID)] = cancel
			go s.serve(ctx, m, nil, func(out object) {
				writing.Lock()
				defer writing.Unlock()
				fmt.Fprintf(conn, "%s\n", encode(out))
			})
		}
	}
}

// Main is a stdio server that stands for the Server at the address given, so
// that a test keeps its events while the command comes and goes.
func Main() {
	conn, err := net.Dial("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin) // however it ends, so does the server
		conn.Close()
	}()
	_, _ = io.Copy(os.Stdout, conn)
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

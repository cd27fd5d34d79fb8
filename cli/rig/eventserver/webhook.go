package eventserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// senders is how many deliveries one hook has in flight.
const senders = 16

// A Hook is a webhook subscription.
type Hook struct {
	ID, URL, Secret string
	SigningKey      ed25519.PrivateKey

	position int // every event up to here has been acknowledged
	stop     context.CancelFunc
}

// Hooks lists the webhook subscriptions as they are now.
func (s *Server) Hooks() []Hook {
	s.mu.Lock()
	defer s.mu.Unlock()
	var hooks []Hook
	for _, hook := range s.hooks {
		hooks = append(hooks, *hook)
	}
	return hooks
}

// Delivery makes a signed request.
func (h Hook) Delivery(messageID string, sent time.Time, body string) *http.Request {
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(h.Secret, "whsec_"))
	signed := fmt.Appendf(nil, "%s.%d.%s", messageID, sent.Unix(), body)
	mac := hmac.New(sha256.New, key)
	mac.Write(signed)
	signature := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	if h.SigningKey != nil {
		signature += " v1a," + base64.StdEncoding.EncodeToString(ed25519.Sign(h.SigningKey, signed))
	}
	request, err := http.NewRequest(http.MethodPost, h.URL, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", messageID)
	request.Header.Set("Webhook-Timestamp", fmt.Sprint(sent.Unix()))
	request.Header.Set("Webhook-Signature", signature)
	request.Header.Set("X-MCP-Subscription-Id", h.ID)
	return request
}

// post returns the status and body of the answer to a delivery, or 0.
func (s *Server) post(hook Hook, messageID string, body object) (int, []byte) {
	response, err := s.client.Do(hook.Delivery(messageID, time.Now(), string(encode(body))).WithContext(s.ctx))
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, answer
}

func (s *Server) subscribe(p Params, o Options) (object, *rpcError) {
	digest := sha256.Sum256([]byte(p.Delivery.URL))
	wanted := Hook{ID: fmt.Sprintf("sub_%x", digest[:6]), URL: p.Delivery.URL, Secret: p.Delivery.Secret, SigningKey: o.SigningKey, position: s.position(p.Cursor)}
	challenge := rand.Text()
	status, answer := s.post(wanted, "msg_verification_"+challenge, object{"type": "verification", "challenge": challenge})
	if status/100 != 2 || !bytes.Equal(bytes.TrimSpace(answer), encode(object{"challenge": challenge})) {
		return nil, o.fail(-32027, fmt.Sprint("the challenge failed with status ", status))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	hook := s.hooks[wanted.URL]
	if hook == nil {
		ctx, stop := context.WithCancel(s.ctx)
		hook, wanted.stop = &wanted, stop
		s.hooks[hook.URL] = hook
		go s.deliver(ctx, hook)
	}
	hook.Secret = wanted.Secret
	return object{
		"id": hook.ID, "refreshBefore": time.Now().Add(cmp.Or(o.Grant, time.Hour)), "cursor": strconv.Itoa(hook.position), "truncated": false,
		"deliveryStatus": object{"active": true, "lastError": "<b>not a known value</b>"},
	}, nil
}

func (s *Server) unsubscribe(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if hook := s.hooks[url]; hook != nil {
		hook.stop()
		delete(s.hooks, url)
	}
}

// deliver sends each event until it is acknowledged or refused for good.
func (s *Server) deliver(ctx context.Context, hook *Hook) {
	current := func() Hook {
		s.mu.Lock()
		defer s.mu.Unlock()
		return *hook
	}
	for ctx.Err() == nil {
		position := current().position
		events, more := s.after(position, senders)
		var sending sync.WaitGroup
		for _, event := range events {
			sending.Go(func() {
				for messageID := "msg_" + rand.Text(); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
					if status, _ := s.post(current(), messageID, with(event, "cursor", strconv.Itoa(position))); status/100 == 2 || status == http.StatusGone {
						return
					}
				}
			})
		}
		sending.Wait()
		s.mu.Lock()
		hook.position += len(events)
		s.mu.Unlock()
		if len(events) == 0 {
			select {
			case <-more:
			case <-ctx.Done():
			}
		}
	}
}

// Skip adds an event that no hook is sent, though a poll finds it.
func (s *Server) Skip(data string) string {
	s.mu.Lock()
	for _, hook := range s.hooks {
		hook.position++
	}
	s.mu.Unlock()
	return s.Emit(data)
}

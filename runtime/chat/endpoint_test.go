package chat

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestSilentModelIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer theirs.Close()
		dial := func(context.Context, string, string) (net.Conn, error) { return ours, nil }
		model, began := &endpoint{http: &http.Client{Transport: &http.Transport{DialContext: dial}}, url: "http://127.0.0.1/"}, time.Now()
		_, err := model.complete(t.Context(), nil, nil)
		if waited := time.Since(began); waited != 10*time.Minute || !strings.Contains(fmt.Sprint(err), "no answer within 10m") {
			t.Errorf("after %v: %v", waited, err)
		}
	})
}

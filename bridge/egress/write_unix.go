//go:build unix

package egress

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strconv"

	"golang.org/x/net/http/httpguts"
)

// writeRequest is request.Write, but for a body of known length it skips the
// formatting and sorting that make up a sixth of the cost of relaying a call.
// The header must have passed checkHeader.
func writeRequest(w *bufio.Writer, request *http.Request) error {
	host, err := httpguts.PunycodeHostPort(request.URL.Host)
	if err != nil || request.ContentLength <= 0 || request.Host != "" || request.Close {
		return errors.Join(request.Write(w), w.Flush())
	}
	defer request.Body.Close()
	head := append(w.AvailableBuffer(), request.Method...)
	head = append(append(head, ' '), request.URL.RequestURI()...)
	head = append(append(head, " HTTP/1.1\r\nHost: "...), host...)
	head = strconv.AppendInt(append(head, "\r\nContent-Length: "...), request.ContentLength, 10)
	for name, values := range request.Header {
		for _, value := range values {
			head = append(append(append(append(head, "\r\n"...), name...), ": "...), value...)
		}
	}
	if _, err := w.Write(append(head, "\r\n\r\n"...)); err != nil {
		return err
	}
	if _, err := io.Copy(w, request.Body); err != nil {
		return err
	}
	return w.Flush()
}

package gateway

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/schema"
)

// logLines is a log that is waited on.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

// await returns what follows some text in the next line that has it.
func (l logLines) await(t *testing.T, text string) string {
	t.Helper()
	for timeout := time.After(time.Minute); ; {
		select {
		case line := <-l:
			if _, rest, found := strings.Cut(line, text); found {
				return strings.TrimSpace(rest)
			}
		case <-timeout:
			t.Fatalf("the log never had %q", text)
		}
	}
}

func runListener(t *testing.T, address Address) (*Listener, logLines) {
	t.Parallel()
	log := make(logLines, 100)
	l := NewListener(New(Options{Log: slog.New(slog.NewTextHandler(log, nil))}))
	l.Move(address)
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- l.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		check(t, <-done)
	})
	return l, log
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestATakenAddressIsTriedUntilItIsFree(t *testing.T) {
	l, log := runListener(t, Address{Bind: "127.0.0.1:0"})
	log.await(t, "url=http://")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	l.Move(Address{Bind: taken.Addr().String()})
	log.await(t, "keeps trying")
	check(t, taken.Close())
	if got := log.await(t, "url=http://"); got != taken.Addr().String() {
		t.Errorf("it listens on %s, not %s", got, taken.Addr())
	}
}

// newCertificate returns a certificate and its key, in PEM.
func newCertificate(t *testing.T, serial int64) (certificate, key []byte) {
	public, private, errKey := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, errSign := x509.CreateCertificate(nil, template, template, public, private)
	key, errMarshal := x509.MarshalPKCS8PrivateKey(private)
	check(t, errKey, errSign, errMarshal)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func TestARenewedCertificateIsUsedOnceItIsWhole(t *testing.T) {
	dir := t.TempDir()
	files := schema.TLS{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	write := func(path string, data []byte, day int64) {
		modified := time.Unix(day*24*60*60, 0)
		check(t, os.WriteFile(path, data, 0o600), os.Chtimes(path, modified, modified))
	}
	oldCertificate, oldKey := newCertificate(t, 1)
	renewed, renewedKey := newCertificate(t, 2)
	write(files.CertFile, oldCertificate, 1)
	write(files.KeyFile, oldKey, 1)
	_, log := runListener(t, Address{Bind: "127.0.0.1:0", TLS: files})
	address, roots := log.await(t, "url=https://"), x509.NewCertPool()
	roots.AppendCertsFromPEM(oldCertificate)
	roots.AppendCertsFromPEM(renewed)
	want := func(serial int64) {
		t.Helper()
		connection, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots})
		check(t, err)
		defer connection.Close()
		if got := connection.ConnectionState().PeerCertificates[0].SerialNumber.Int64(); got != serial {
			t.Errorf("got certificate %d, want %d", got, serial)
		}
	}
	want(1)
	write(files.CertFile, renewed, 2)
	write(files.KeyFile, nil, 2)
	want(1)
	log.await(t, "the old one stays")
	write(files.KeyFile, renewedKey, 2) // mended with no new time, as by chown
	want(2)
}

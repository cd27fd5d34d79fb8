package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/schema/reach"
)

const (
	connectTimeout = 15 * time.Second
	// headStart is how long one address has before the next is tried as well (RFC 8305).
	headStart = 250 * time.Millisecond
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// A guard resolves a name once, checks the addresses, and dials those very
// addresses, so that a second answer from DNS changes nothing.
type guard struct {
	rules         reach.Rules
	declaredHost  string
	lookup        func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dialUnchecked dialFunc

	passed atomic.Pointer[pass] // the latest, which spares a run of proxied requests a lookup each
}

type pass struct {
	host  string
	until time.Time
}

func newGuard(rules reach.Rules, declaredHost string, options Options) *guard {
	g := &guard{rules: rules, declaredHost: declaredHost, lookup: options.Lookup, dialUnchecked: options.Dial}
	if g.lookup == nil {
		g.lookup = net.DefaultResolver.LookupNetIP
	}
	if g.dialUnchecked == nil {
		g.dialUnchecked = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	return g
}

func (g *guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(host)
	addresses := []netip.Addr{literal}
	if err != nil {
		if addresses, err = g.lookup(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	if len(addresses) == 0 {
		return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
	}
	for _, address := range addresses {
		if err := g.rules.CheckAddress(host, address); err != nil {
			return nil, &refusal{err}
		}
	}
	return addresses, nil
}

// checkProxied checks a host that a proxy will connect to. Where only the
// proxy can resolve names, the operator's own is taken on trust.
func (g *guard) checkProxied(ctx context.Context, host string) error {
	if last := g.passed.Load(); last != nil && last.host == host && time.Now().Before(last.until) {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	switch _, err := g.resolve(limited, host); {
	case IsRefused(err), err != nil && ctx.Err() != nil:
		return err
	case err != nil && !strings.EqualFold(host, g.declaredHost):
		return fmt.Errorf("cannot check that %s is public before handing it to the proxy: %w", host, err)
	}
	g.passed.Store(&pass{host, time.Now().Add(idleTimeout)})
	return nil
}

func (g *guard) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := g.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	return race(ctx, addresses, func(address netip.Addr) (net.Conn, error) {
		return g.dialUnchecked(ctx, network, net.JoinHostPort(address.Unmap().String(), port))
	})
}

// race returns the first connection made, so that a broken IPv6 route costs a
// moment and not a timeout. The caller must end ctx afterwards.
func race(ctx context.Context, addresses []netip.Addr, dial func(netip.Addr) (net.Conn, error)) (net.Conn, error) {
	connected, failed := make(chan net.Conn), make(chan error, len(addresses))
	attempt := func(address netip.Addr) {
		conn, err := dial(address)
		if err != nil {
			failed <- err
			return
		}
		select {
		case connected <- conn:
		case <-ctx.Done():
			conn.Close()
		}
	}
	var failures []error
	for started := 0; len(failures) < len(addresses); {
		if started < len(addresses) {
			go attempt(addresses[started])
			started++
		}
		select {
		case conn := <-connected:
			return conn, nil
		case err := <-failed:
			failures = append(failures, err)
		case <-time.After(headStart):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, failures[0]
}

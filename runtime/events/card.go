package events

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// fetchServerKeys returns the keys with which a server says, in its server
// card, that it signs deliveries. Most have no card, and so no keys.
func fetchServerKeys(ctx context.Context, server *bridge.Definition) ([]ed25519.PublicKey, error) {
	const largestCard = 1 << 20
	client, err := egress.ForServer(server.Server.Remote, server.Secrets)
	if err != nil {
		return nil, err
	}
	defer client.CloseIdleConnections()
	client.CheckRedirect = egress.StayOnOrigin
	address, err := server.Secrets.Resolve(server.Server.URL)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpointOf(address)+"/server-card", nil)
	if err != nil {
		return nil, egress.Scrub(err)
	}
	request.Header.Set("Accept", "application/mcp-server-card+json")
	response, err := egress.Do(client, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		return nil, fmt.Errorf("the request for the server card got status %d", status)
	case status != http.StatusOK, strings.HasPrefix(response.Header.Get("Content-Type"), "text/"):
		return nil, nil
	}
	card, err := io.ReadAll(io.LimitReader(response.Body, largestCard))
	return keysInCard(card, address), err
}

func keysInCard(card []byte, address string) (keys []ed25519.PublicKey) {
	const mostKeys = 8
	for remote := range rawjson.Elements(rawjson.Get(card, "remotes")) {
		if endpointOf(rawjson.GetText(remote, "url")) != endpointOf(address) {
			continue
		}
		for jwk := range rawjson.Elements(rawjson.Get(remote, "extensionsInfo", extension, "webhooks", "signingKeys", "keys")) {
			key, err := base64.RawURLEncoding.DecodeString(rawjson.GetText(jwk, "x"))
			if err == nil && len(key) == ed25519.PublicKeySize && rawjson.GetText(jwk, "kty") == "OKP" && rawjson.GetText(jwk, "crv") == "Ed25519" {
				keys = append(keys, key)
			}
		}
	}
	return keys[:min(len(keys), mostKeys)]
}

// endpointOf is a URL without its credentials, query and final slash.
func endpointOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), "/")
}

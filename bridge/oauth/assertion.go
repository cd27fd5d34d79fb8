package oauth

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// assertion is a private_key_jwt proof of the client's identity (RFC 7523).
func (s *Source) assertion(terms Terms) (string, error) {
	const lifetime = 2 * time.Minute
	pem, err := s.Secrets.Resolve(s.settings.PrivateKey)
	if err != nil {
		return "", err
	}
	key, method := signingKey([]byte(pem))
	if method == nil {
		return "", fmt.Errorf("secret %q is not an unencrypted RSA, ECDSA or Ed25519 private key in PEM form", s.settings.PrivateKey.Secret)
	}
	now := time.Now()
	token := jwt.NewWithClaims(method, jwt.MapClaims{
		"iss": terms.Client.ID,
		"sub": terms.Client.ID,
		"aud": cmp.Or(s.settings.AssertionAudience, terms.Issuer, terms.Endpoints.Token),
		"jti": rand.Text(),
		"iat": now.Unix(),
		"exp": now.Add(lifetime).Unix(),
	})
	if s.settings.KeyID != "" {
		token.Header["kid"] = s.settings.KeyID
	}
	return token.SignedString(key)
}

// signingKey returns a nil method if pem is no key that can sign a JWT.
func signingKey(pem []byte) (any, jwt.SigningMethod) {
	if key, err := jwt.ParseRSAPrivateKeyFromPEM(pem); err == nil {
		return key, jwt.SigningMethodRS256
	}
	if key, err := jwt.ParseECPrivateKeyFromPEM(pem); err == nil {
		const longestHash = 512 // P-521 goes with SHA-512
		return key, jwt.GetSigningMethod("ES" + strconv.Itoa(min(key.Params().BitSize, longestHash)))
	}
	if key, err := jwt.ParseEdPrivateKeyFromPEM(pem); err == nil {
		return key, jwt.SigningMethodEdDSA
	}
	return nil, nil
}

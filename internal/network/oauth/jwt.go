package oauth

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/halter/halter/internal/message/hint"
)

// NonceHeader carries the value that a server wants in the next proof.
const NonceHeader = "DPoP-Nonce"

// NewProofKey returns a key for DPoP (RFC 9449), which makes a token useless to anyone who lacks the key.
func NewProofKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return key.Bytes()
}

// Authenticate gives a request the login's token. standIn is written in place of the token, for the caller to replace.
// nonce is the last [NonceHeader] that the server sent, if any.
func (l *Login) Authenticate(req *http.Request, standIn, nonce string) error {
	if !l.Token.Bound {
		req.Header.Set("Authorization", "Bearer "+standIn)
		return nil
	}
	req.Header.Set("Authorization", "DPoP "+standIn)
	return l.prove(req, l.Token.Access, nonce)
}

// prove adds a proof that the sender of this one request has the login's key.
func (l *Login) prove(req *http.Request, token, nonce string) error {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), l.ProofKey)
	if err != nil {
		return err
	}
	claims := map[string]any{"jti": rand.Text(), "iat": time.Now().Unix(), "htm": req.Method, "htu": origin(req.URL) + req.URL.EscapedPath()}
	if token != "" {
		sum := sha256.Sum256([]byte(token))
		claims["ath"] = base64.RawURLEncoding.EncodeToString(sum[:])
	}
	if nonce != "" {
		claims["nonce"] = nonce
	}
	proof, err := signJWT(jose.SigningKey{Algorithm: jose.ES256, Key: key}, (&jose.SignerOptions{EmbedJWK: true}).WithType("dpop+jwt"), claims)
	req.Header.Set("DPoP", proof)
	return err
}

// clientAssertion returns the JWT with which a client proves that it has its private key (RFC 7523).
func clientAssertion(l *Login, keyPEM string) (string, error) {
	key, err := readKey(keyPEM)
	if err != nil {
		return "", hint.With(fmt.Errorf("the secret %s is not a private key: %w", l.ClientSecret, err), "set it to an RSA, ECDSA or Ed25519 key in PEM, without a passphrase")
	}
	now := time.Now()
	return signJWT(key, nil, map[string]any{
		"iss": l.Client.ID, "sub": l.Client.ID, "aud": l.Endpoints.Issuer, "jti": rand.Text(), "iat": now.Unix(), "exp": now.Add(5 * time.Minute).Unix(),
	})
}

func signJWT(key jose.SigningKey, options *jose.SignerOptions, claims map[string]any) (string, error) {
	signer, err := jose.NewSigner(key, options)
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

func readKey(text string) (key jose.SigningKey, err error) {
	block, rest := pem.Decode([]byte(text))
	if block != nil && block.Type == "EC PARAMETERS" { // openssl ecparam writes these before the key
		block, _ = pem.Decode(rest)
	}
	switch {
	case block == nil:
		return key, errors.New("it has no PEM block")
	case block.Type == "RSA PRIVATE KEY":
		key.Key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		key.Key, err = x509.ParseECPrivateKey(block.Bytes)
	default:
		key.Key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	if err != nil {
		return key, errors.New("its PEM block holds no key that halter can read")
	}
	switch private := key.Key.(type) {
	case *rsa.PrivateKey:
		key.Algorithm = jose.RS256
	case *ecdsa.PrivateKey:
		key.Algorithm = map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}[private.Params().BitSize]
	case ed25519.PrivateKey:
		key.Algorithm = jose.EdDSA
	}
	if key.Algorithm == "" {
		return key, errors.New("it cannot sign a JWT")
	}
	return key, nil
}

// Package cosign reads and writes the two signature formats of cosign.
package cosign

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
)

// CheckKey refuses a kind of key that halter does not sign or verify with.
func CheckKey(key crypto.PublicKey) error {
	switch k := key.(type) {
	case ed25519.PublicKey:
		return nil
	case *ecdsa.PublicKey:
		if k.Curve != elliptic.P224() {
			return nil
		}
	case *rsa.PublicKey:
		if k.N.BitLen() >= 2048 && k.N.BitLen() <= 8192 {
			return nil
		}
	}
	return errors.New("the key is not ECDSA (P-256, P-384 or P-521), Ed25519 or RSA of 2048 to 8192 bits")
}

// digest hashes message with the function that sigstore pairs with the key.
func digest(key crypto.PublicKey, message []byte) ([]byte, crypto.Hash) {
	switch k := key.(type) {
	case ed25519.PublicKey:
		return message, 0
	case *ecdsa.PublicKey:
		switch k.Curve {
		case elliptic.P384():
			return new(sha512.Sum384(message))[:], crypto.SHA384
		case elliptic.P521():
			return new(sha512.Sum512(message))[:], crypto.SHA512
		}
	}
	return new(sha256.Sum256(message))[:], crypto.SHA256
}

// Sign signs message.
func Sign(key crypto.Signer, message []byte) ([]byte, error) {
	sum, hash := digest(key.Public(), message)
	return key.Sign(rand.Reader, sum, hash)
}

// Signed reports whether signature is the key's, for message.
func Signed(key crypto.PublicKey, message, signature []byte) bool {
	sum, hash := digest(key, message)
	switch k := key.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(k, message, signature)
	case *ecdsa.PublicKey:
		// cosign has also used SHA-256 with the larger curves.
		return ecdsa.VerifyASN1(k, sum, signature) ||
			hash != crypto.SHA256 && ecdsa.VerifyASN1(k, new(sha256.Sum256(message))[:], signature)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(k, hash, sum, signature) == nil
	}
	return false
}

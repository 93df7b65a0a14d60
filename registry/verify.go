package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/cosign"
	"github.com/halter/halter/registry/internal/keyless"
	"github.com/halter/halter/registry/internal/oci"
)

const maxTrustedRoot = 4 << 20

var (
	// ErrUnsigned means that there is no signature at all.
	ErrUnsigned = errors.New("not signed")
	// ErrUntrusted means that there are signatures, but no valid signature by a trusted signer.
	ErrUntrusted = errors.New("not signed by a trusted signer")
)

// A Signer is someone whose signature can be trusted. Set either Key, or all of the other fields.
type Signer struct {
	Key *PublicKey
	// Identity and Issuer must equal those in the certificate of a keyless signature: an email
	// address or a workflow's URL, and the URL of the OpenID provider. Identity may also be a
	// pattern that [CheckIdentity] accepts.
	Identity, Issuer string
	// Root holds the authorities that may vouch for Identity.
	Root *TrustedRoot
}

// String returns the key's fingerprint, or "IDENTITY (ISSUER)".
func (s Signer) String() string {
	if s.Key != nil {
		return s.Key.Fingerprint()
	}
	return s.Identity + " (" + s.Issuer + ")"
}

// A TrustedRoot is the certificate authorities and logs of a Sigstore instance.
type TrustedRoot struct{ root *keyless.Root }

// ParseTrustedRoot reads a Sigstore trusted_root.json of up to 4 MiB. The root is never refreshed. If it lists
// transparency logs, a keyless signature must prove that it is in one of them. The same holds for certificate logs.
func ParseTrustedRoot(file []byte) (*TrustedRoot, error) {
	if len(file) > maxTrustedRoot {
		return nil, oci.TooLarge("the trusted root", maxTrustedRoot)
	}
	text, _, err := textfile.Decode(file)
	var root *keyless.Root
	if err == nil {
		root, err = keyless.Load([]byte(text))
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("the file is not a usable Sigstore trusted root: %.300q", err.Error()),
			"use the trusted_root.json that `cosign initialize` fetches, or one from `cosign trusted-root create`")
	}
	return &TrustedRoot{root}, nil
}

// Verify returns the signers in trusted that have validly signed exactly this digest, in their order. If none has,
// the error is [ErrUnsigned] or [ErrUntrusted], and says what is wrong with the signatures. It uses no network.
func Verify(digest string, signatures []Signature, trusted []Signer) ([]Signer, error) {
	if err := oci.CheckDigest(digest); err != nil {
		return nil, err
	}
	for _, s := range trusted {
		isKey := s.Key != nil && s == Signer{Key: s.Key}
		isIdentity := s.Key == nil && s.Identity != "" && s.Issuer != "" && s.Root != nil && s.Root.root != nil
		if !isKey && !isIdentity {
			return nil, fmt.Errorf("the trusted signer %q needs either a key, or an identity, an issuer and a trusted root", s)
		}
	}
	if len(signatures) == 0 {
		return nil, hint.With(fmt.Errorf("%s is %w", digest, ErrUnsigned), "ask its publisher to sign it with `halter sign REF --key FILE`")
	}
	if len(signatures) > 2*maxSignatures {
		return nil, errTooManySignatures
	}
	signed := make([]bool, len(trusted))
	var reasons []string
	for _, s := range signatures {
		if why := s.check(digest, trusted, signed); !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
		}
	}
	var signers []Signer
	for i, s := range trusted {
		if signed[i] {
			signers = append(signers, s)
		}
	}
	if signers != nil {
		return signers, nil
	}
	if shown := 5; len(reasons) > shown {
		reasons = append(reasons[:shown], fmt.Sprintf("and %d more", len(reasons)-shown))
	}
	return nil, hint.With(fmt.Errorf("%s is %w: %s", digest, ErrUntrusted, strings.Join(reasons, "; ")),
		"get the publisher's key or identity from a source that you trust, and add it with `halter trust add KEY.pub --for PATTERN`")
}

// check sets signed[i] if trusted[i] made s. It returns the reason to report in case no trusted signer did.
func (s Signature) check(digest string, trusted []Signer, signed []bool) (why string) {
	parsed, err := s.parse(digest)
	if err != nil {
		return "a signature does not count, since " + err.Error()
	}
	var identity, issuer string
	switch {
	case parsed.Certificate != nil:
		identity, issuer = keyless.Subject(parsed.Certificate)
		why = fmt.Sprintf("a signature claims the identity %.300q from the issuer %.300q", identity, issuer)
	case parsed.KeyHint != "":
		why = "a signature claims the key " + parsed.KeyHint
	default:
		why = "a signature matches no trusted key"
	}
	for i, signer := range trusted {
		switch {
		case signed[i]:
		case signer.Key != nil:
			signed[i] = cosign.Signed(signer.Key.key, parsed.Message, parsed.Signature)
			if parsed.KeyHint == signer.Key.Fingerprint() {
				why = "the signature of the trusted key " + parsed.KeyHint + " is not valid"
			}
		case signer.Issuer == issuer && matchesIdentity(signer.Identity, identity):
			bundle, sum := s.Payload, oci.Sum(digest)
			if s.Format == LegacyFormat {
				bundle, sum = cosign.LegacyBundle(parsed, s.Annotations), oci.Sum(oci.Digest(s.Payload))
			}
			if err := signer.Root.root.Verify(bundle, sum, identity, issuer); err != nil {
				why = fmt.Sprintf("the signature of %.300q is not valid under the trusted root: %.300q", identity, err)
			} else {
				signed[i] = true
			}
		}
	}
	return why
}

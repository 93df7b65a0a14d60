package trigger

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The headers that can prove who sent a delivery.
const (
	githubSignature = "X-Hub-Signature-256"
	gitlabSignature = "Webhook-Signature"
	gitlabToken     = "X-Gitlab-Token" //nolint:gosec // it names a header
)

// maxSkew is how far the signed time of a delivery may be from now.
const maxSkew = 5 * time.Minute

func claimsToBeSigned(h http.Header) bool {
	return h.Get(githubSignature)+h.Get(gitlabSignature)+h.Get(gitlabToken) != ""
}

// verify reports whether a delivery's sender has the secret. It also returns an id of the delivery, which is made only
// of what nobody without the secret can change. GitHub does not sign its own id, so there the body is the id.
func verify(h http.Header, body []byte, secret string, now time.Time) (id string, ok bool) {
	switch {
	case secret == "":
		return "", false
	case same(h.Get(githubSignature), "sha256="+hex.EncodeToString(sign([]byte(secret), "", body))):
		return digest(body), true
	case signedByGitLab(h, body, secret, now):
		return digest([]byte(h.Get("Webhook-Id"))), true
	case !same(h.Get(gitlabToken), secret):
		return "", false
	case h.Get("Idempotency-Key") != "": // whoever has seen this request has the secret, so its headers are as good as its body
		return digest([]byte(h.Get("Idempotency-Key"))), true
	}
	return digest(body), true
}

// signedByGitLab checks a signature of the Standard Webhooks specification, which GitLab's signing tokens follow.
func signedByGitLab(h http.Header, body []byte, secret string, now time.Time) bool {
	encoded, isKey := strings.CutPrefix(secret, "whsec_")
	key, badKey := base64.StdEncoding.DecodeString(encoded)
	id, stamp := h.Get("Webhook-Id"), h.Get("Webhook-Timestamp")
	seconds, badStamp := strconv.ParseInt(stamp, 10, 64)
	if !isKey || badKey != nil || len(key) == 0 || id == "" || badStamp != nil || now.Sub(time.Unix(seconds, 0)).Abs() > maxSkew {
		return false
	}
	want := "v1," + base64.StdEncoding.EncodeToString(sign(key, id+"."+stamp+".", body))
	return slices.ContainsFunc(strings.Fields(strings.Join(h.Values(gitlabSignature), " ")), func(got string) bool { return same(got, want) })
}

func sign(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

// same compares digests, so that its time tells neither the content nor the length of a secret.
func same(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

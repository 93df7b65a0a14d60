// Package bytool lets a halter server tell the requests of tools from those of people.
//
// A tool can be granted a token for a halter server as a secret, and could then allow its own caller's approvals. So
// halter marks every request into which it puts such a secret, and a server lets no marked request lead to an approval.
package bytool

import (
	"context"
	"net/http"
	"regexp"
)

const header = "Halter-Sender"

// credential matches all that a halter server accepts. Its tokens and the console's cookies hold a text from
// crypto/rand.Text, and an issuer's token is a JWT, which has two dots.
var credential = regexp.MustCompile(`[A-Z2-7]{26}|\..*\.`)

// Mark says that a request comes from a tool, if a halter server might accept the secret that it carries. Requests with
// other services' keys stay as the tool wrote them.
func Mark(h http.Header, secret string) {
	if credential.MatchString(secret) {
		h.Set(header, "tool")
	}
}

type key struct{}

// Notice wraps a handler, so that [In] reports true for the context of each marked request.
func Notice(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.Header.Values(header)) > 0 {
			r = r.WithContext(context.WithValue(r.Context(), key{}, true))
		}
		next.ServeHTTP(w, r)
	})
}

// In reports whether ctx belongs to a request that a tool sent.
func In(ctx context.Context) bool { return ctx.Value(key{}) != nil }

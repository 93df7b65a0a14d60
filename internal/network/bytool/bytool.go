// Package bytool lets a halter server tell the requests of tools from those of people.
//
// A tool can be granted a token for a halter server as a secret, and could then allow its own caller's approvals. So
// halter marks every request into which it puts a secret, and a server lets no marked request lead to an approval.
package bytool

import (
	"context"
	"net/http"
)

const header = "Halter-Sender"

// Mark says that a request comes from a tool.
func Mark(h http.Header) { h.Set(header, "tool") }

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

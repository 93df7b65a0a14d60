package hints_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/halter/halter/internal/test/oauthserver"
)

// serveOAuth starts an MCP server that needs a login. /reject ends every login, and /move makes the server name its
// authorization server differently.
func serveOAuth(t *testing.T) string {
	server, mux := new(oauthserver.Server), http.NewServeMux()
	mux.Handle("/", server)
	mux.HandleFunc("/reject", func(http.ResponseWriter, *http.Request) { server.Reject(true) })
	mux.HandleFunc("/move", func(_ http.ResponseWriter, r *http.Request) {
		server.Set(oauthserver.Settings{Issuer: "http://" + r.Host + "/moved"})
	})
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	return site.Listener.Addr().String()
}

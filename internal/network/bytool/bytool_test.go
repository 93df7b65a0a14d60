package bytool

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyASecretThatHalterMightAcceptMarksItsRequest(t *testing.T) {
	for secret, want := range map[string]bool{
		"halter_abcdefghij_" + rand.Text():        true,
		"Bearer halter_abcdefghij_" + rand.Text(): true,
		"halter-console=" + rand.Text():           true,
		"eyJhbGciOiJSUzI1NiJ9.e30.c2lnbmVk":       true,
		"real-key-5f0c9d2e71b84a36":               false,
		"sk.5f0c9d2e71b84a36":                     false,
	} {
		request, got := httptest.NewRequest(http.MethodGet, "/", nil), !want
		Mark(request.Header, secret)
		Notice(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = In(r.Context()) })).ServeHTTP(httptest.NewRecorder(), request)
		if got != want {
			t.Errorf("a request with %q counts as a tool's: %v, want %v", secret, got, want)
		}
	}
}

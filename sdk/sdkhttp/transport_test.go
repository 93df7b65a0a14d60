package sdkhttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/halter/halter/sdk/sdkhttp"
	"github.com/halter/halter/sdk/sdktest"
)

func TestAClientGoesThroughTheHost(t *testing.T) {
	sdktest.NewHost(t).HTTP = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Seen", strings.Join([]string{r.Method, r.URL.String(), r.Header.Get("Accept"), r.Header.Get("Cookie")}, "|"))
		w.WriteHeader(http.StatusCreated)
		_, _ = io.Copy(w, r.Body)
	})
	ctx, cancel := context.WithCancel(t.Context())
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://a.test/x", strings.NewReader("body"))
	request.Header = http.Header{"Accept": {"a/b", "c/d"}, "Cookie": {"a=1", "b=2"}}
	response, err := (&http.Client{Transport: sdkhttp.Transport{}}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.Status != "201 Created" || string(body) != "body" || response.Header.Get("X-Seen") != "POST|https://a.test/x|a/b, c/d|a=1; b=2" {
		t.Errorf("got %+v with %q", response, body)
	}
	cancel()
	if _, err := (sdkhttp.Transport{}).RoundTrip(request); !errors.Is(err, context.Canceled) { //nolint:bodyclose // there is no response
		t.Errorf("a cancelled request gave %v", err)
	}
}

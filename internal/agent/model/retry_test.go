package model

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/scripted"
)

// watched returns the text that a watcher is left with, and the number of retries that it was told of.
func watched(t *testing.T, c *client) (shown string, retries int) {
	t.Helper()
	reply, err := c.Reply(t.Context(), hello, func(d Delta) {
		if shown += d.Text; d.Retry != "" {
			shown, retries = "", retries+1
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, plain(reply.Parts), []Part{text(shown)})
	return shown, retries
}

func TestFailuresThatPass(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, _ := script(t, provider, scripted.Answer{Status: 408}, scripted.Answer{Status: 429}, scripted.Answer{Status: 500},
			scripted.Answer{Status: 529}, scripted.Answer{Text: "void", Cut: true}, scripted.Answer{Text: "done"})
		equal(t, fmt.Sprint(watched(t, c)), "done5")
	})
}

func TestStreamsThatGoWrong(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		begun := saying(provider, "void")[0]
		hang := func(first http.HandlerFunc) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) { first(w, r); <-r.Context().Done() }
		}
		for name, first := range map[string]http.HandlerFunc{
			"error":     events(begun, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`),
			"early end": events(begun),
			"no events": events(),
			"no JSON":   events(begun, `{"choi`),
			"stall":     hang(events(begun)),
			"no header": hang(func(http.ResponseWriter, *http.Request) {}),
		} {
			t.Run(name, func(t *testing.T) {
				c, _ := serve(t, provider, first, hang(events(saying(provider, "done")...)))
				c.patience.first, c.patience.silence = 300*time.Millisecond, 100*time.Millisecond
				if shown, retries := watched(t, c); shown != "done" || retries == 0 {
					t.Errorf("got %q after %d retries", shown, retries)
				}
			})
		}
	})
}

func TestAClosedConnectionIsNoFailure(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		var peers record[string]
		c, _ := serve(t, provider, func(w http.ResponseWriter, r *http.Request) {
			if slices.Contains(peers.all(), r.RemoteAddr) {
				panic(http.ErrAbortHandler)
			}
			peers.add(r.RemoteAddr)
			events(saying(provider, "done")...)(w, r)
		})
		for range 3 {
			equal(t, fmt.Sprint(watched(t, c)), "done0")
		}
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, seen := script(t, provider, scripted.Answer{Status: 429, RetryAfter: "0.2"}, scripted.Answer{Status: 429, RetryAfter: "3600"})
		start := time.Now()
		_, err := c.Reply(t.Context(), hello, nil)
		failsWith(t, err, "asks to wait 1h0m0s")
		if took := time.Since(start); took < 200*time.Millisecond || len(seen.all()) != 2 {
			t.Errorf("%d attempts took %s", len(seen.all()), took)
		}
	})
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	date := func(d time.Duration) []string { return []string{now.Add(d).Format(http.TimeFormat)} }
	for _, c := range []struct {
		header http.Header
		want   time.Duration
	}{
		{http.Header{"Retry-After": {"7"}}, 7 * time.Second},
		{http.Header{"Retry-After": {"7"}, "Retry-After-Ms": {"250"}}, 250 * time.Millisecond},
		{http.Header{"Retry-After": date(time.Minute)}, time.Minute},
		{http.Header{"Retry-After": date(time.Hour), "Date": date(58 * time.Minute)}, 2 * time.Minute},
		{http.Header{"Retry-After": date(-time.Minute)}, 0},
		{http.Header{"Retry-After": {"-1"}}, 0},
		{http.Header{"Retry-After": {"NaN"}}, 0},
	} {
		equal(t, retryAfter(c.header, now), c.want)
	}
}

func TestAttemptsAreBounded(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, seen := script(t, provider, scripted.Answer{Status: 503})
		_, err := c.Reply(t.Context(), hello, nil)
		failsWith(t, err, "answered 503: the script says so (gave up after 10 attempts)")
		equal(t, len(seen.all()), 10)

		c.http.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}}
		_, err = c.Reply(t.Context(), hello, nil)
		failsWith(t, err, "gave up after 10 attempts")
		c.reached.Store(false)
		_, err = c.Reply(t.Context(), hello, nil)
		failsWith(t, err, "(gave up after 4 attempts)\nhint: check model.base_url")
	})
}

func TestFailuresThatStay(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		for want, handler := range map[string]http.HandlerFunc{
			"400: bad":            refuse(400, `{"error":"bad"}`),
			"check the key":       refuse(403, ""),
			"ends in /v1":         refuse(404, `{"detail":"Not Found"}`),
			"spending limits":     refuse(429, `{"error":{"code":"insufficient_quota"}}`),
			"with --jinja":        refuse(500, `{"error":{"code":500,"message":"tools param requires --jinja flag"}}`),
			"400: in the stream":  events(`{"type":"error","error":{"type":"invalid_request_error","message":"in the stream"}}`),
			"not a stream of eve": refuse(200, "<html>"),
		} {
			c, seen := serve(t, provider, handler)
			_, err := c.Reply(t.Context(), hello, nil)
			failsWith(t, err, want)
			equal(t, len(seen.all()), 1)
		}
	})
}

func TestTooLong(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, _ := script(t, provider, scripted.Answer{TooLong: true})
		clients := []*client{c}
		for _, handler := range []http.HandlerFunc{
			refuse(413, "<html>"),
			refuse(400, `{"object":"error","message":"This model's maximum context length is 4096 tokens.","code":400}`),
			refuse(400, `{"error":{"message":"litellm.ContextWindowExceededError: no","code":"400"}}`),
			refuse(400, `{"error":"the input length exceeds the context length"}`),
			refuse(400, `{"error":{"message":"'max_tokens' or 'max_completion_tokens' is too large. This model's maximum context length is 9"}}`),
			events(`{"type":"error","error":{"code":400,"type":"exceed_context_size_error","message":"no"}}`),
		} {
			c, _ := serve(t, provider, handler)
			clients = append(clients, c)
		}
		for _, c := range clients {
			if _, err := c.Reply(t.Context(), hello, func(d Delta) { t.Error(d) }); !errors.Is(err, ErrTooLong) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestCancelling(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		for _, handler := range []http.HandlerFunc{
			func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", "600")
				w.WriteHeader(http.StatusTooManyRequests)
			},
			func(w http.ResponseWriter, r *http.Request) {
				events(saying(provider, "hi")[0])(w, r)
				<-r.Context().Done()
			},
		} {
			c, _ := serve(t, provider, handler)
			ctx, cancel := context.WithCancel(t.Context())
			if _, err := c.Reply(ctx, hello, func(Delta) { cancel() }); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			cancel()
		}
	})
}

func TestRequestsAdaptToRefusals(t *testing.T) {
	request := Request{MaxTokens: 4000, Messages: []Message{
		user(picture(1)), assistant(Part{Type: Opaque, MIMEType: openAIName, Data: []byte(`{"reasoning":"hm"}`)}, text("A dot.")), user(text("Sure?")),
	}}
	for _, c := range []struct {
		status        int
		message, gone string
		lasts         bool
	}{
		{400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", `"max_tokens"`, true},
		{422, "stream_options: extra inputs are not permitted", "stream_options", true},
		{400, "max_tokens is too large: 4000", "4000", true},
		{500, "image input is not supported", "image_url", false},
		{400, "property 'reasoning' is unsupported", "reasoning", false},
	} {
		m, seen := serve(t, openAIName, refuse(c.status, c.message), events(saying(openAIName, "hi")...))
		ask(t, m, request)
		ask(t, m, request)
		var sent []bool
		for _, body := range seen.all() {
			sent = append(sent, strings.Contains(body, c.gone))
		}
		equal(t, sent, []bool{true, false, !c.lasts})
	}
}

func FuzzFailure(f *testing.F) {
	f.Add(400, `{"error":{"message":"prompt is too long","code":"400"}}`, "1.5")
	f.Add(429, `[{"error":"slow\u001b down"}]`, "Fri, 01 Jan 2100 00:00:00 GMT")
	f.Add(502, "<html>\n", "1e999")
	f.Fuzz(func(t *testing.T, status int, body, after string) {
		for _, got := range []*failure{responseFailure(status, http.Header{"Retry-After": {after}}, []byte(body)), streamFailure([]byte(body))} {
			if got.after < 0 || got.passing && got.tooLong || len(got.Error()) > 4000 || strings.ContainsAny(got.Error(), "\n\x1b") {
				t.Errorf("got %#v", got)
			}
		}
	})
}

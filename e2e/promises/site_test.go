package promises_test

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/oauthserver"
	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// siteHost is fixed, because a stored login or notification is bound to the address that it is for. The port is
// below those that systems hand out to other tests, and the tests that use it must not run in parallel.
const siteHost = "127.0.0.1:28417"

// A site is all that the sample of servers talks to: a model, a server with a login, an API with a key, and a chat.
type site struct {
	oauthserver.Server

	mu sync.Mutex
	// announced holds the messages that the chat has accepted.
	announced string
}

// newSite starts a site. While it is down, the chat fails, and the model answers only a task that says "first".
func newSite(t *testing.T, down bool) *site {
	s, mux := &site{}, http.NewServeMux()
	model := scripted.NewModel(func(c scripted.Conversation) scripted.Answer {
		if down && !strings.Contains(c.Messages[0].Text, `"first"`) {
			<-c.Context.Done()
		}
		return scripted.Answer{Text: "Done.", Input: 1000}
	})
	t.Cleanup(model.Close)
	modelURL, _ := url.Parse(model.URL("anthropic"))
	mux.Handle("/v1/", httputil.NewSingleHostReverseProxy(modelURL))
	mux.Handle("/", &s.Server)
	mux.HandleFunc("/key", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "the key is right: ", r.Header.Get("X-Key") == "api-key")
	})
	mux.HandleFunc("/chat", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if down || r.Header.Get("X-Hub-Signature-256") != sign(string(body)) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.announced += string(body) + "\n"
	})
	server := &httptest.Server{Config: &http.Server{Handler: mux}}
	await(t, siteHost+" to be free", func() bool { // The tests of another checkout may have it.
		listener, err := net.Listen("tcp", siteHost)
		server.Listener = listener
		return err == nil
	})
	server.Start()
	t.Cleanup(server.Close)
	return s
}

// finished counts the messages about finished runs whose id begins with a prefix.
func (s *site) finished(prefix string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range strings.Lines(s.announced) {
		if strings.HasPrefix(gjson.Get(line, "id").Str, prefix) && gjson.Get(line, "state").Str == "finished" {
			n++
		}
	}
	return n
}

func sign(body string) string {
	mac := hmac.New(sha256.New, []byte("hook-key"))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for patience := time.Now().Add(2 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(patience) {
			t.Fatal("waited in vain for", what)
		}
	}
}

// serve starts a server for HTTP.
func (h home) serve() (address string, stop func()) {
	server := h.command("serve", "--http", "0", "--drain", "1ms")
	said, err := server.StderrPipe()
	testenv.Must(h.t, err)
	testenv.Must(h.t, server.Start())
	stop = sync.OnceFunc(func() { _, _ = server.Process.Signal(os.Interrupt), server.Wait() })
	h.t.Cleanup(stop)
	for lines := bufio.NewScanner(said); address == "" && lines.Scan(); {
		address = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(strings.ReplaceAll(lines.Text(), siteHost, ""))
	}
	if address == "" {
		h.t.Fatal("the server did not start")
	}
	go func() { _, _ = io.Copy(io.Discard, said) }()
	return address, stop
}

// serveHooks starts a server. deliver sends a payload to its trigger ci, expects an outcome, and returns the run's id.
func (h home) serveHooks() (deliver func(name, outcome string) string, stop func()) {
	address, stop := h.serve()
	return func(name, outcome string) string {
		h.t.Helper()
		payload := fmt.Sprintf(`{"build":%q}`, name)
		request, _ := http.NewRequest(http.MethodPost, address+"/hooks/ci", strings.NewReader(payload))
		request.Header.Set("X-Hub-Signature-256", sign(payload))
		response, err := http.DefaultClient.Do(request)
		testenv.Must(h.t, err)
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		if gjson.GetBytes(answer, "outcome").Str != outcome {
			h.t.Fatalf("the delivery %s: want %s, got %s", name, outcome, answer)
		}
		return gjson.GetBytes(answer, "run").Str
	}, stop
}

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/halter/halter/internal/test/processserver"
)

// soakServers are the MCP servers of the soak test: two in Wasm, one in a sandbox, and a remote one for each transport and era.
type soakServers struct {
	front                              *httptest.Server
	home                               mcpHome
	inWasm, inSandbox, remote, faulted atomic.Int64
}

var soakRemotes = []string{"legacy", "stateless", "sse"}

func addSoakServers(h mcpHome) *soakServers {
	s := &soakServers{home: h}
	h.run("add", "testdata/servers/unruly", "--yes")
	h.run("add", "testdata/servers/modern", "--yes")
	h.run("add", processserver.Publish(h.t), "--as", "boxed", "--unsigned", "--yes")

	tools := server.NewMCPServer("far", "1", server.WithToolCapabilities(true))
	tools.AddTool(mcp.NewTool("echo", mcp.WithString("a")), func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText(r.GetString("a", "")), nil
	})
	streamable, sse := server.NewStreamableHTTPServer(tools, server.WithStateful(true)), server.NewSSEServer(tools)
	var expired sync.Map
	s.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message, session := peek(r), r.Header.Get("Mcp-Session-Id")+r.URL.RawQuery
		fault := message.at("params.arguments.a").String()
		// The first request with such a text ends its session, so halter has to repeat it in a new one.
		if id, is := strings.CutPrefix(fault, "expire "); is && session != "" {
			if _, repeated := expired.LoadOrStore(id, true); !repeated {
				expired.Store(session, true)
			}
		}
		switch _, gone := expired.Load(session); {
		case gone:
			http.NotFound(w, r)
		case fault == "cut":
			panic(http.ErrAbortHandler)
		case fault == "hang":
			<-r.Context().Done()
		case r.URL.Path == "/legacy" && message.at("method").String() == "server/discover":
			http.Error(w, "no session", http.StatusBadRequest)
		case r.URL.Path == "/legacy" || r.URL.Path == "/stateless":
			streamable.ServeHTTP(w, r)
		default:
			sse.ServeHTTP(w, r)
		}
	}))
	h.t.Cleanup(func() {
		s.front.CloseClientConnections()
		s.front.Close()
	})
	for _, name := range soakRemotes {
		h.run("add", "remote:"+s.front.URL+"/"+name, "--as", name, "--host", s.front.Listener.Addr().String(), "--yes")
	}
	return s
}

// peek returns a request's message, and leaves it to be read again.
func peek(r *http.Request) mcpMessage {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// use starts one user's calls of all the servers. If faulty is set, every tenth round also causes faults.
func (s *soakServers) use(r *replica, token string, inDocker, faulty bool, repeat func(*atomic.Int64, time.Duration, func(n int) bool)) {
	t, as := s.home.t, mcpServer{url: r.url.Load().(string), token: token}
	want := func(tool, arguments, part string) {
		if answer := r.call(token, tool, arguments); !strings.Contains(string(answer), part) {
			t.Errorf("%s %s: want %q in %.1000s", tool, arguments, part, answer)
		}
	}
	abandon := func(tool, arguments string) {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		post(ctx, as, toolCall(tool, arguments), false)
	}
	due := func(n int) bool {
		if faulty && n%10 == 0 {
			s.faulted.Add(1)
		}
		return faulty && n%10 == 0
	}
	repeat(&s.inWasm, 100*time.Millisecond, func(n int) bool {
		want("unruly-noisy", `{}`, `"heard"`)
		if answer := r.call(token, "modern-touch", `{}`); !succeeds(answer) {
			t.Errorf("a server on the SDK: %s", answer)
		}
		if due(n) {
			abandon("unruly-wait", `{}`)
			want("unruly-exit", `{}`, "status 7")
			want("unruly-crash", `{}`, "TypeError")
			s.visit(as)
		}
		return true
	})
	repeat(&s.inSandbox, 100*time.Millisecond, func(n int) bool {
		cutOff := func(answer mcpMessage) bool { return inDocker && soakCutOff.Match(answer) }
		answer := r.call(token, "boxed-echo", fmt.Sprintf(`{"a":"%d"}`, n))
		if answer.at(mcpText).String() != fmt.Sprint(n) && !cutOff(answer) {
			t.Errorf("a server in a sandbox: %s", answer)
		}
		if due(n) {
			if crash := r.call(token, "boxed-crash", `{"a":"/tmp/runs"}`); !bytes.Contains(crash, []byte("exit code 7")) && !cutOff(crash) {
				t.Errorf("a crash in a sandbox: %s", crash)
			}
		}
		return succeeds(answer)
	})
	repeat(&s.remote, 100*time.Millisecond, func(n int) bool {
		faults := due(n)
		for _, name := range soakRemotes {
			echo := func(text string) { want(name+"-echo", `{"a":"`+text+`"}`, `"text":"`+text+`"`) }
			if echo(fmt.Sprint(n)); faults {
				echo("expire " + rand.Text())
				want(name+"-echo", `{"a":"cut"}`, "ended before the server answered")
				abandon(name+"-echo", `{"a":"hang"}`)
			}
		}
		return true
	})
}

// soakCutOff matches the failure of a call whose server's container was killed.
var soakCutOff = regexp.MustCompile(`sandbox|the server (ended|closed its output)|its server did not start`)

// visit opens an MCP session, which gets an instance of its own of a server in Wasm, and ends the session.
func (s *soakServers) visit(as mcpServer) {
	t, session := s.home.t, ""
	for _, step := range []struct{ method, message, want string }{
		{http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` + mcpLegacy + `","capabilities":{}}}`, "serverInfo"},
		{http.MethodPost, toolCall("unruly-state", `{}`), `\"calls\":1,`},
		{http.MethodDelete, "", ""},
	} {
		response, err := http.DefaultClient.Do(as.request(t.Context(), step.method, session, step.message))
		if err != nil {
			t.Error(err)
			return
		}
		body, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode != http.StatusOK || !strings.Contains(string(body), step.want) {
			t.Errorf("%s %s: %s %s", step.method, step.message, response.Status, body)
		}
		session = cmp.Or(session, response.Header.Get("Mcp-Session-Id"))
	}
}

// remove uninstalls the servers. The remote ones close their idle connections, but leave their streams to halter.
func (s *soakServers) remove() {
	s.front.Config.SetKeepAlivesEnabled(false)
	for _, name := range append([]string{"unruly", "modern", "boxed"}, soakRemotes...) {
		s.home.run("remove", name)
	}
}

func (s *soakServers) String() string {
	return fmt.Sprintf("rounds of calls of servers: %d in Wasm, %d in a sandbox, %d remote, %d of all these with faults",
		s.inWasm.Load(), s.inSandbox.Load(), s.remote.Load(), s.faulted.Load())
}

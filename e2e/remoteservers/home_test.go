package remoteservers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/test/testenv"
)

// versions are the two eras of MCP in which a client may speak to halter.
var versions = []string{mcp.ProtocolVersion20251125, mcp.ProtocolVersion20260728}

type home struct {
	t           *testing.T
	dir, folder string
}

func newHome(t *testing.T) home { return home{t, t.TempDir(), t.TempDir()} }

func (h home) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Halter(h.t), args...)
	cmd.Dir, cmd.Env = h.folder, append(os.Environ(), "HALTER_HOME="+h.dir)
	return cmd
}

// run returns all that a command prints. It must succeed.
func (h home) run(args ...string) string {
	h.t.Helper()
	out, err := h.command(args...).CombinedOutput()
	if err != nil {
		h.t.Fatalf("halter %q: %v\n%s", args, err, out)
	}
	return string(out)
}

// fail returns all that a command prints. It must fail.
func (h home) fail(args ...string) string {
	h.t.Helper()
	out, err := h.command(args...).CombinedOutput()
	if err == nil {
		h.t.Fatalf("halter %q succeeded:\n%s", args, out)
	}
	return string(out)
}

func hostOf(address string) string {
	parsed, _ := url.Parse(address)
	return parsed.Host
}

// add installs the server at an address as the plugin s.
func (h home) add(address string, flags ...string) string {
	h.t.Helper()
	return h.run(append([]string{"add", "remote:" + address, "--as", "s", "--host", hostOf(address), "--yes"}, flags...)...)
}

func (h home) setSecret(name, host, value string) {
	h.t.Helper()
	cmd := h.command("secret", "set", name, "--host", host)
	cmd.Stdin = strings.NewReader(value)
	testenv.Output(h.t, cmd)
}

// edit replaces the first old in halter.yaml.
func (h home) edit(old, text string) {
	h.t.Helper()
	name := filepath.Join(h.dir, "halter.yaml")
	config, err := os.ReadFile(name)
	testenv.Must(h.t, err)
	has(h.t, string(config), old)
	testenv.Must(h.t, os.WriteFile(name, []byte(strings.Replace(string(config), old, text, 1)), 0o600))
}

var (
	has        = testenv.Contains
	eventually = testenv.Eventually
)

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in:\n%.3000s", part, text)
		}
	}
}

// A session is mcp-go's client of `halter serve`. It accepts forms, samples "Paris", and has the workspace as its root.
type session struct {
	*client.Client
	t *testing.T

	mu    sync.Mutex
	heard strings.Builder
}

func (h home) serve(version string, options ...client.ClientOption) *session {
	h.t.Helper()
	pipes := transport.NewStdioWithOptions("halter", nil, nil, transport.WithCommandFunc(func(context.Context, string, []string, []string) (*exec.Cmd, error) {
		cmd := h.command("serve", "--workspace", h.folder)
		cmd.Stderr = h.t.Output()
		return cmd, nil
	}))
	a := answers{h.folder}
	all := []client.ClientOption{client.WithProtocolVersion(version), client.WithElicitationHandler(acceptForm{}), client.WithSamplingHandler(a), client.WithRootsHandler(a)}
	s := &session{Client: client.NewClient(pipes, append(all, options...)...), t: h.t}
	s.OnNotification(func(n mcp.JSONRPCNotification) {
		s.mu.Lock()
		defer s.mu.Unlock()
		fmt.Fprintln(&s.heard, n.Method, jsonOf(n.Params))
	})
	testenv.Must(h.t, s.Start(context.Background()))
	h.t.Cleanup(func() { _ = s.Close() })
	_, err := s.Initialize(h.t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "test", Version: "1"}}})
	testenv.Must(h.t, err)
	return s
}

type answers struct{ folder string }

func (answers) CreateMessage(context.Context, mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
	return &mcp.CreateMessageResult{Model: "scripted", SamplingMessage: mcp.SamplingMessage{Role: mcp.RoleAssistant, Content: mcp.NewTextContent("Paris")}}, nil
}

func (a answers) ListRoots(context.Context, mcp.ListRootsRequest) (*mcp.ListRootsResult, error) {
	return &mcp.ListRootsResult{Roots: []mcp.Root{{URI: "file://" + a.folder, Name: "project"}}}, nil
}

func jsonOf(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func toolCall(tool, arguments string) mcp.CallToolRequest {
	return mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "s-" + tool, Arguments: json.RawMessage(arguments), Meta: &mcp.Meta{ProgressToken: "mine"}}}
}

// call returns the JSON of the result of one of the tools of s, or the error.
func (s *session) call(tool, arguments string) string {
	return answerOf(s.CallTool(s.t.Context(), toolCall(tool, arguments)))
}

func answerOf(result any, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return jsonOf(result)
}

// hears waits for a notification that has all the parts.
func (s *session) hears(parts ...string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("the client heard ", parts), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
	lines:
		for line := range strings.Lines(s.heard.String()) {
			for _, part := range parts {
				if !strings.Contains(line, part) {
					continue lines
				}
			}
			return true
		}
		return false
	})
}

// subscribe asks for a resource's updates, in the way of the session's version.
func (s *session) subscribe(uri string) {
	s.t.Helper()
	if !mcp.IsModernProtocol(s.ProtocolVersion()) {
		testenv.Must(s.t, s.Subscribe(s.t.Context(), mcp.SubscribeRequest{Params: mcp.SubscribeParams{URI: uri}})) //nolint:staticcheck // It is how that version does it.
		return
	}
	stop, err := s.ListenAsync(s.t.Context(), mcp.SubscriptionFilter{ResourceSubscriptions: []string{uri}}, nil)
	testenv.Must(s.t, err)
	s.t.Cleanup(stop)
	s.hears("acknowledged")
}

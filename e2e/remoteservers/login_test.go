package remoteservers_test

import (
	"bufio"
	"html"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/testenv"
)

// A loginSite is a real oidc-provider with an MCP server that takes its tokens, and a home to use them from.
type loginSite struct {
	t                    *testing.T
	home, issuer, origin string
	// printed holds all that halter has printed or answered.
	printed strings.Builder
}

func newLoginSite(t *testing.T) *loginSite {
	installed(t, "node", "")
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "testdata/oidc-provider.mjs", installed(t, "oauth", ".."))
	out, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	cmd.Stderr = cmd.Stdout
	testenv.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	var said []string
	for lines := bufio.NewScanner(out); lines.Scan(); said = append(said, lines.Text()) {
		if words := strings.Fields(lines.Text()); len(words) == 3 && words[0] == "ready" {
			go io.Copy(io.Discard, out) //nolint:errcheck // It ends with the process.
			return &loginSite{t: t, home: t.TempDir(), issuer: words[1], origin: words[2]}
		}
	}
	t.Fatal(strings.Join(said, "\n"))
	return nil
}

// halter runs a command, with a person who opens the pages that it prints. Its output must hold want.
func (s *loginSite) halter(open func(page string) string, want string, args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), testenv.Halter(s.t), append([]string{"--verbose"}, args...)...)
	cmd.Env = append(os.Environ(), "HALTER_HOME="+s.home)
	out, err := browse(cmd, open)
	if s.printed.WriteString(out); !strings.Contains(out, want) {
		s.t.Fatalf("halter %v: %v, and no %q in:\n%s", args, err, want, out)
	}
	return out
}

func (s *loginSite) add(open func(string) string, want string, more ...string) {
	s.t.Helper()
	hosts := []string{"--host", strings.TrimPrefix(s.origin, "http://"), "--host", strings.TrimPrefix(s.issuer, "http://")}
	s.halter(open, want, append(append([]string{"add", "remote:" + s.origin + "/mcp", "--as", "notes"}, hosts...), more...)...)
}

func (s *loginSite) ask(path string) string {
	s.t.Helper()
	resp, err := http.Post(s.origin+path, "", nil)
	testenv.Must(s.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	testenv.Must(s.t, err)
	return string(body)
}

// counted checks the provider's counts of registrations, refreshes and revoked grants, and that it refused no grant.
func (s *loginSite) counted(registered, refreshed, revoked int64) {
	s.t.Helper()
	got := gjson.GetMany(s.ask("/counts"), "register", "refresh_token", "refused", "revoked")
	if got[0].Int() != registered || got[1].Int() != refreshed || got[2].Int() != 0 || got[3].Int() != revoked {
		s.t.Fatalf("counted %v, want %v", got, []int64{registered, refreshed, 0, revoked})
	}
}

var (
	formAction  = regexp.MustCompile(`<form[^>]* action="([^"]+)"`)
	hiddenField = regexp.MustCompile(`type="hidden" name="([^"]+)" value="([^"]*)"`)
)

// as returns a person who signs in on the provider's own pages, and agrees to everything. With elsewhere set, their
// browser cannot reach halter's callback, so they paste a wrong address and then the right one.
func (s *loginSite) as(name string, elsewhere bool) func(page string) string {
	return func(page string) (typed string) {
		jar, _ := cookiejar.New(nil)
		browser := &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
			if elsewhere && !strings.HasPrefix(next.URL.String(), s.issuer+"/") {
				typed = page + "\n " + next.URL.String() + "\r\n"
				return http.ErrUseLastResponse
			}
			return nil
		}}
		resp, err := browser.Get(page)
		for range 6 {
			testenv.Must(s.t, err)
			body, _ := io.ReadAll(resp.Body)
			resp.Body.Close()
			action := formAction.FindStringSubmatch(string(body))
			if action == nil && resp.StatusCode < http.StatusBadRequest {
				return typed
			} else if action == nil {
				s.t.Fatalf("%s: %s", resp.Request.URL, body)
			}
			form := url.Values{"login": {name}, "password": {"any"}}
			for _, field := range hiddenField.FindAllStringSubmatch(string(body), -1) {
				form.Set(field[1], html.UnescapeString(field[2]))
			}
			to, _ := resp.Request.URL.Parse(html.UnescapeString(action[1]))
			resp, err = browser.PostForm(to.String(), form)
		}
		s.t.Fatal("the pages do not end")
		return ""
	}
}

// leakedNothing looks for the provider's tokens in all that halter printed, in the audit trail and in the home's files.
func (s *loginSite) leakedNothing() {
	s.t.Helper()
	s.halter(nil, `"event":"login"`, "audit", "export")
	everything := s.printed.String()
	testenv.Must(s.t, filepath.WalkDir(s.home, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // A folder has no content.
		everything += string(data)
		return err
	}))
	for _, token := range gjson.Get(s.ask("/counts"), "tokens").Array() {
		if strings.Contains(everything, token.String()) {
			s.t.Errorf("the token %q has leaked", token)
		}
	}
}

func TestALoginSurvivesExpiryRotationAndThreeProcesses(t *testing.T) {
	t.Parallel()
	s := newLoginSite(t)
	s.add(s.as("ada", false), "added notes, with 1 tool", "--yes", "--callback", "0")
	s.halter(nil, "ada with Bearer halter_login_", "call", "notes-whoami")

	var servers []*client.Client
	for range 3 {
		c, err := client.NewStdioMCPClient(testenv.Halter(t), []string{"HALTER_HOME=" + s.home}, "serve")
		testenv.Must(t, err)
		defer c.Close()
		_, err = c.Initialize(t.Context(), mcp.InitializeRequest{})
		testenv.Must(t, err)
		servers = append(servers, c)
	}
	callAll := func(want string) {
		t.Helper()
		var wg sync.WaitGroup
		for i := range 9 {
			wg.Go(func() {
				result, err := servers[i%3].CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "notes-whoami"}})
				if err != nil || !strings.Contains(mcp.GetTextFromContent(result.Content[0]), want) {
					t.Errorf("got %+v and %v, want %q", result, err, want)
				}
			})
		}
		wg.Wait()
	}
	callAll("ada with")

	// The provider ends a login whose refresh token is used twice. The second round proves that the rotated one was stored.
	const lifetime = 8 * time.Second
	s.ask("/lifetime?seconds=8")
	s.halter(s.as("grace", false), "logged in to notes", "login", "notes")
	for round := range int64(2) {
		if round == 1 {
			s.ask("/lifetime?seconds=3600")
		}
		time.Sleep(lifetime)
		callAll("grace with")
		s.counted(2, round+1, 0)
	}

	backup := filepath.Join(t.TempDir(), "backup")
	s.halter(nil, "", "backup", backup)
	restored := &loginSite{t: t, home: t.TempDir()}
	restored.halter(nil, "", "restore", backup)
	restored.halter(nil, "grace with", "call", "notes-whoami")

	s.halter(nil, "logged out of notes", "logout", "notes")
	s.counted(2, 2, 1)
	callAll("notes needs a login: not logged in\nhint: halter login notes")
	s.halter(nil, "note: notes needs a login: not logged in; run: halter login notes", "list")
	s.halter(nil, "needs a login: not logged in", "doctor")
	restored.halter(nil, "the last login has expired; the authorization server answered invalid_grant (grant request is invalid)\nhint: halter login notes", "call", "notes-whoami")
	s.leakedNothing()
}

func TestLoginsWithoutABrowser(t *testing.T) {
	t.Parallel()
	s := newLoginSite(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	s.add(nil, "cannot await the browser on port "+port, "--callback", port)
	s.add(nil, "--callback takes a port, or an http URL", "--callback", "http://0.0.0.0:"+port+"/")
	s.halter(nil, "run the command again with --host", "add", "remote:"+s.origin+"/mcp", "--host", strings.TrimPrefix(s.origin, "http://"))
	s.counted(0, 0, 0)
	testenv.Must(t, taken.Close())

	// A login for a server that is not installed after all does not stay.
	s.add(s.as("ada", true), "colour", "--callback", port, "--no-browser", "--set", "colour=red")
	s.counted(1, 0, 1)
	s.add(s.as("ada", true), "That is not the answer to this login", "--callback", port, "--no-browser", "--yes")
	s.halter(nil, "ada with", "call", "notes-whoami")
	s.halter(nil, "notes is up to date", "update", "notes")

	s.halter(s.as("bob", false), "logged in to notes", "login", "notes", "--device", "--tenant", "acme", "--user", "bob")
	s.halter(nil, "ada with", "call", "notes-whoami")
	if out := s.halter(nil, "", "list", "--json"); gjson.Get(out, `0.logins.#.user|@ugly`).Raw != `["bob","local"]` {
		t.Error(out)
	}
	s.halter(nil, "removed notes", "remove", "notes")
	s.counted(2, 0, 3)
	s.leakedNothing()
}

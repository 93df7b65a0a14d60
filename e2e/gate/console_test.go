package gate_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/mcp"
)

// A tab sends the console what a browser would.
type tab struct {
	*server
	cookie, csrf string
}

var csrfField = regexp.MustCompile(`name="csrf" value="(\w+)"`)

// load follows no redirect. A header with an empty value is left out.
func (b tab) load(method, path string, form url.Values, headers ...string) reply {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.url+path, strings.NewReader(form.Encode()))
	testenv.Must(b.t, err)
	if method == http.MethodPost {
		headers = append([]string{"Origin", b.url, "Content-Type", "application/x-www-form-urlencoded"}, headers...)
	}
	headers = append([]string{"Cookie", b.cookie}, headers...)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	maps.DeleteFunc(request.Header, func(_ string, values []string) bool { return values[0] == "" })
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := http.DefaultTransport.RoundTrip(request)
	testenv.Must(b.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testenv.Must(b.t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

func (b tab) expect(status int, method, path string, form url.Values, headers ...string) reply {
	b.t.Helper()
	r := b.load(method, path, form, headers...)
	if r.status != status {
		b.t.Fatalf("%s %s %q: status %d, want %d: %.3000s", method, path, headers, r.status, status, r.body)
	}
	return r
}

// submit sends a form, and returns the page that it leads to.
func (b tab) submit(status int, path string, pairs ...string) string {
	b.t.Helper()
	return b.expect(status, "GET", locationOf(b.expect(303, "POST", "/console"+path, b.form(pairs...))), nil).body
}

func locationOf(r reply) string {
	page, _, _ := strings.Cut(r.header.Get("Location"), "#")
	return page
}

func (b tab) page(path string) string {
	b.t.Helper()
	return b.expect(200, "GET", "/console"+path, nil).body
}

// form has the tab's CSRF token, an id of its own, and more fields as names and values in turn.
func (b tab) form(pairs ...string) url.Values {
	form := url.Values{"csrf": {b.csrf}, "form": {rand.Text()}}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return form
}

func (v visitor) signIn() tab {
	v.t.Helper()
	b := tab{server: v.server}
	b.cookie, _, _ = strings.Cut(b.expect(303, "POST", "/console/sign-in", b.form("token", v.token)).header.Get("Set-Cookie"), ";")
	b.csrf = csrfField.FindStringSubmatch(b.page(""))[1]
	return b
}

// consoleRoutes returns each route's method and path from the console's own table, so that no test forgets a new one.
func consoleRoutes(t *testing.T) (routes [][2]string) {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(testenv.Root(), "mcp/internal/console/console.go"))
	testenv.Must(t, err)
	for _, found := range regexp.MustCompile(`\{http\.Method(\w+), "(.*)",`).FindAllStringSubmatch(string(source), -1) {
		routes = append(routes, [2]string{strings.ToUpper(found[1]), "/console" + found[2]})
	}
	if len(routes) < 10 {
		t.Fatalf("the console's table was not found: %q", routes)
	}
	return routes
}

func TestTheConsoleShowsAStrangerOnlyItsSignIn(t *testing.T) {
	t.Parallel()
	s := newWorld(t, "").serve(mcp.HTTPOptions{})
	alice := s.visitor("acme", "alice")
	stranger := tab{server: s, cookie: "halter-console=" + alice.token}
	protected := func(r reply) {
		t.Helper()
		policy := r.header.Get("Content-Security-Policy")
		has(t, policy, "default-src 'none'", "frame-ancestors 'none'", "form-action 'self'", "base-uri 'none'")
		lacks(t, policy, "unsafe", "*", "http")
		is(t, r.header.Get("X-Frame-Options")+r.header.Get("X-Content-Type-Options")+r.header.Get("Cache-Control"), "DENYnosniffno-store")
	}
	for _, route := range append(consoleRoutes(t), [][2]string{{"POST", "/console/sign-out"}, {"GET", "/console/absent"}, {"GET", "/console/static/absent"}, {"POST", "/console/audit"}}...) {
		r := stranger.expect(401, route[0], route[1], nil)
		has(t, r.body, `action="/console/sign-in"`)
		protected(r)
	}
	for _, path := range []string{"/sign-in", "/static/console.css", "/static/timeline.js", "/static/fields.js", "/static/icon.svg"} {
		protected(stranger.expect(200, "GET", "/console"+path, nil))
		protected(stranger.expect(403, "GET", "/console"+path, nil, "Host", "rebound.example.com"))
	}
	protected(alice.signIn().expect(200, "GET", "/console", nil))
	protected(alice.signIn().expect(404, "GET", "/console/absent", nil))
	is(t, stranger.expect(401, "GET", "/", nil, "Accept", "text/html").header.Get("Refresh"), "0; url=/console")
	has(t, stranger.expect(401, "GET", "/", nil).body, "jsonrpc")

	refused := stranger.expect(401, "POST", "/console/sign-in", stranger.form("token", alice.token+"x"))
	has(t, refused.body, "not one of this server")
	lacks(t, refused.body, alice.token)
	stranger.expect(413, "POST", "/console/sign-in", stranger.form("token", strings.Repeat("x", 1<<16)))
	for next, want := range map[string]string{
		"/console/audit?tool=Read": "/console/audit?tool=Read", "/console/sign-in/issuer": "/console",
		"//example.com/console/": "/console", "https://example.com": "/console",
		`/console/..\..\x`: "/console", "/console/%2e%2e//example.com": "/console",
	} {
		is(t, stranger.expect(303, "POST", "/console/sign-in", stranger.form("token", alice.token, "next", next)).header.Get("Location"), want)
	}
}

func TestAnotherPageCannotUseTheConsole(t *testing.T) {
	t.Parallel()
	s := newWorld(t, "").serve(mcp.HTTPOptions{Origins: []string{"https://app.example.com"}})
	alice := s.visitor("acme", "alice")
	b, other := alice.signIn(), alice.signIn()
	write := []string{"field.file_path", notes, "field.content", "one\r\ntwo", "token", alice.token}
	for _, route := range append(consoleRoutes(t), [][2]string{{"POST", "/console/sign-in"}, {"POST", "/console/sign-out"}}...) {
		method, path := route[0], strings.Replace(route[1], ":name", "Write", 1)
		b.expect(403, method, path, b.form(write...), "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "image")
		if method != "POST" {
			continue
		}
		for _, origin := range []string{"", "null", "http://127.0.0.1:1", "https://app.example.com"} {
			b.expect(403, method, path, b.form(write...), "Origin", origin)
		}
		if path != "/console/sign-in" {
			b.expect(403, method, path, other.form(write...))
			b.expect(403, method, path+"?csrf="+b.csrf, tab{}.form(write...))
		}
	}
	is(t, alice.get("/audit?tool=Write").at("records", 0), "")
	b.expect(200, "GET", "/console", nil, "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document")
	b.submit(200, "/tools/Write", write...)
	has(t, b.page("/memories/file?path="+notes), "one\ntwo")
	// What the person has seen does not count as read by an agent with the same token.
	has(t, alice.call("Write", "file_path", notes, "content", "blind").at("isError"), "true")
}

func TestASignInIsNoTokenAndEndsWithItsToken(t *testing.T) {
	t.Parallel()
	onDatabases(t, "", func(t *testing.T, w *world) {
		s, replica := w.serve(mcp.HTTPOptions{}), w.serve(mcp.HTTPOptions{})
		alice := s.visitor("acme", "alice")
		set := func(origin string) string {
			return tab{server: s}.expect(303, "POST", "/console/sign-in", tab{}.form("token", " "+alice.token+"\n"), "Origin", origin).header.Get("Set-Cookie")
		}
		has(t, set(s.url), "halter-console-"+s.url[strings.LastIndex(s.url, ":")+1:]+"=", "HttpOnly", "SameSite=Strict", "Path=/console")
		lacks(t, set(s.url), "Secure", "Domain", alice.id)
		has(t, set(strings.Replace(s.url, "http", "https", 1)), "Secure")

		b, leaving := alice.signIn(), alice.signIn()
		_, ticket, _ := strings.Cut(b.cookie, "=")
		s.bearer(ticket).expect(401, "GET", "/api/v1/me", "")
		b.expect(401, "GET", "/api/v1/me", nil)
		b.expect(401, "POST", "/mcp", nil)

		b.server, b.cookie = replica, "halter-console-1=of-another-server; "+b.cookie
		has(t, b.submit(200, "/tools/Glob", "json", `{"pattern":"*"}`), "is-ok")
		leaving.expect(303, "POST", "/console/sign-out", leaving.form())
		leaving.expect(401, "GET", "/console", nil)
		b.page("")
		_, err := s.db.RevokeToken(t.Context(), alice.id)
		testenv.Must(t, err)
		has(t, b.expect(401, "GET", "/console", nil).body, "was revoked")
		b.expect(401, "POST", "/console/tools/Glob", b.form("json", `{"pattern":"*"}`))
	})
}

func TestASignInWithAJWTEndsWhenThatExpires(t *testing.T) {
	t.Parallel()
	s, issuer := serveOIDC(t, "audience: halter, role: member")
	// No cookie could hold this one.
	has(t, s.bearer(issuer.Token(t, claims{"aud": "halter", "groups": strings.Repeat("g", 8000)})).signIn().page(""), "oidc&#43;alice")
	// On a busy machine a token may expire before its sign-in has been seen to work. The next one then lasts longer.
	b, lifetime := tab{server: s}, time.Second
	eventually(t, "a sign-in works", func() bool {
		lifetime *= 2
		token := issuer.Token(t, claims{"aud": "halter", "exp": time.Now().Add(lifetime).Unix()})
		b.cookie, _, _ = strings.Cut(b.load("POST", "/console/sign-in", b.form("token", token)).header.Get("Set-Cookie"), ";")
		return b.load("GET", "/console", nil).status == 200
	})
	eventually(t, "the sign-in ends", func() bool { return b.load("GET", "/console", nil).status == 401 })
	has(t, b.load("GET", "/console", nil).body, "expired at")
}

func TestTheConsoleHasTheServersLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	b := w.serve(mcp.HTTPOptions{MaxBody: 1000}).visitor("acme", "alice").signIn()
	b.expect(413, "POST", "/console/tools/Write", b.form("field.content", strings.Repeat("x", 1000)))

	alice := w.serve(mcp.HTTPOptions{Rate: 1}).visitor("acme", "alice")
	b = alice.signIn()
	// The pages alone use up what the API would have allowed.
	eventually(t, "the rate is shared", func() bool {
		return b.load("GET", "/console", nil).status == 429 && alice.send("GET", "/api/v1/me", "").status == 429
	})
}

func TestAFormThatFailsKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := newWorld(t, "policy: [{tool: Glob, action: review}]\n").serve(mcp.HTTPOptions{})
	b := s.visitor("acme", "alice", "approver").signIn()
	page := b.submit(400, "/tools/Read", "field.file_path", "typed", "field.limit", "many")
	has(t, page, "limit cannot be", "a whole number", `value="typed"`)
	lacks(t, page, "a text")
	has(t, b.submit(400, "/tools/Read", "json", "[1]"), "not a JSON object", "[1]</textarea>")
	has(t, b.submit(409, "/runs", "task", "typed"), "no model is set", "typed</textarea>")
	page = b.submit(200, "/tools/Glob", "field.pattern", "*")
	lacks(t, page, "halter approvals")
	own := regexp.MustCompile(`/approvals\?id=(\w+)`).FindStringSubmatch(page)[1]
	has(t, b.submit(403, "/approvals/"+own+"/allow"), "another credential")
	for _, query := range []string{"/audit?before=x", "/audit?period=x", "/audit?day=x", "/audit?outcome=x", "/runs?before=-1", "/memories/file?version=x"} {
		b.expect(400, "GET", "/console"+query, nil)
	}
}

func TestAFormActsOnceOnAnyReplica(t *testing.T) {
	t.Parallel()
	onDatabases(t, "", func(t *testing.T, w *world) {
		replicas := []*server{w.serve(mcp.HTTPOptions{}), w.serve(mcp.HTTPOptions{})}
		alice := replicas[0].visitor("acme", "alice")
		b := alice.signIn()
		calls := func() int { return strings.Count(alice.get("/audit?tool=Glob").body, `"seq"`) }
		form, pages := b.form("field.pattern", "*"), make([]string, 8)
		var all sync.WaitGroup
		for i := range pages {
			all.Go(func() {
				pages[i] = locationOf(tab{replicas[i%2], b.cookie, b.csrf}.load("POST", "/console/tools/Glob", form))
			})
		}
		all.Wait()
		var result string
		for _, page := range pages {
			if strings.HasPrefix(page, "/console/sent/") {
				page = locationOf(b.expect(303, "GET", page, nil))
			}
			has(t, b.expect(200, "GET", page, nil).body, `id="result"`)
			result = page
		}
		replicas[1].visitor("acme", "alice").get("/audit") // Reading the trail writes that replica's queued records.
		is(t, fmt.Sprint(calls()), "1")
		lacks(t, alice.signIn().expect(200, "GET", result, nil).body, `id="result"`)

		// The second half of a slow double click comes from the page with the result. Other arguments are a new call.
		first := locationOf(b.expect(303, "POST", "/console/tools/Glob", b.form("field.pattern", "a")))
		_, after, _ := strings.Cut(first, "sent=")
		is(t, locationOf(b.expect(303, "POST", "/console/tools/Glob", b.form("field.pattern", "a", "after", after))), "/console/sent/"+after)
		b.submit(200, "/tools/Glob", "field.pattern", "b", "after", after)
		is(t, fmt.Sprint(calls()), "3")
		has(t, b.expect(200, "GET", first, nil).body, `name="after" value="`+after)

		// A form whose outcome has made room for others still does not act again.
		for range 20 {
			b.expect(303, "POST", "/console/tools/Read", b.form())
		}
		b.expect(410, "GET", locationOf(b.expect(303, "POST", "/console/tools/Glob", form)), nil)
		is(t, fmt.Sprint(calls()), "3")
	})
}

func TestATimelineIsTakenUpAfterItsLastEvent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.withModel("openai", "", inTurn(answer{Text: "the reply"}))
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	id := alice.start()
	alice.outcome(id, "finished")
	stream := alice.signIn().expect(200, "GET", "/console/runs/"+id+"/events?after=0", nil, "Accept", "text/event-stream", "Last-Event-ID", "1").body
	has(t, stream, "id: 2\n", "the reply", "event: end")
	lacks(t, stream, "the task")
}

func TestALargeTimelineIsShownInPages(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.withModel("openai", "", inTurn(answer{Text: "the reply"}))
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	has(t, alice.expect(400, "POST", "/api/v1/runs", `{"task":"x","roles":[`+strings.Repeat(`"",`, 10_000)+`""]}`).body, "more than 10000 values")
	// Each < is stored as six bytes, so the task is larger than a page.
	id := alice.post("/runs", "task", strings.Repeat("<", 700_000)).at("id")
	alice.follow(id, 0, func(agent.Event) bool { return true })
	lacks(t, alice.get("/runs/"+id+"/events").body, `"seq":2`)
	has(t, alice.get("/runs/"+id+"/events?after=1").body, `"seq":2`)
	b := alice.signIn()
	has(t, b.page("/runs/"+id), "?until=1", "1 earlier event")
	has(t, b.page("/runs/"+id+"?until=1"), "The latest events")
}

func TestARunIsDeniedACallAndCancelledFromItsPage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "policy: [{tool: Glob, action: ask}]\n")
	w.withModel("openai", "", inTurn(calls("Glob", `{"pattern":"a"}`), calls("Glob", `{"pattern":"b"}`)))
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	b, id := alice.signIn(), alice.start()
	first := alice.await(id, "waiting", 0)
	after := locationOf(b.expect(303, "POST", "/console/approvals/"+first.Approval+"/deny", b.form("run", id)))
	second := alice.await(id, "waiting", first.Seq)
	// The page that follows a decision only links to the next call.
	page := b.expect(200, "GET", after, nil).body
	has(t, page, "Run "+id, "Read the call that waits")
	lacks(t, page, "/allow")
	has(t, b.page("/runs/"+id), "denied by <strong>alice", "/approvals/"+second.Approval+"/allow")
	b.expect(303, "POST", "/console/runs/"+id+"/cancel", b.form())
	has(t, alice.outcome(id, "cancelled"), "by alice")
	lacks(t, b.page("/runs/"+id), "Cancel the run", "<script")
	has(t, b.submit(409, "/runs/"+id+"/resume"), "was cancelled", "send the run a message")
}

package promises_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// A sample of the kind "console" has a home with a run that waits for an approval, a sign-in to the console, and the
// outcome of a form. The browser's cookie and the form's fields lie beside the home.

const (
	waitingTask = "Write the sample's report."
	formPage    = "/tools/Edit"
)

// configureReview gives a home a model that writes one file, and a rule that holds this call for a review.
func (h home) configureReview() {
	m := scripted.NewModel(func(c scripted.Conversation) scripted.Answer {
		if len(c.Messages) == 1 {
			return scripted.Answer{Calls: []scripted.Call{{Name: "Write", Arguments: `{"file_path":"/memories/team/report.md","content":"reviewed words"}`}}}
		}
		return scripted.Answer{Text: "Done."}
	})
	h.t.Cleanup(m.Close)
	sample(h.dir).write(h.t, "halter.yaml", `policy: [{tool: Write, when: 'args.file_path.endsWith("report.md")', action: review}]
model: {provider: openai, name: sample, base_url: "`+m.URL("openai")+`"}`)
}

func (s sample) storeConsole(t *testing.T) {
	h := home{t, s.path("home")}
	testenv.Must(t, os.Mkdir(h.dir, 0o700))
	h.configureReview()
	token := strings.TrimSpace(h.run("token", "create", "alice", "--role", "admin", "--expires", "never"))
	h.interruptRun(waitingTask, func() bool { return strings.Contains(h.run("approvals", "list"), "report.md") })

	address, stop := h.serve()
	b := newBrowser(t, address)
	b.post("/sign-in", url.Values{"token": {token}}.Encode())
	b.post("/tools/Write", b.form("/tools/Write", "json", `{"file_path":"/memories/team/count.md","content":"I"}`))
	form := b.form(formPage, "json", `{"file_path":"/memories/team/count.md","old_string":"I","new_string":"II","replace_all":true}`)
	testenv.Contains(t, b.post(formPage, form), "count.md")
	s.write(t, "form.txt", form)
	s.write(t, "ticket.txt", b.Jar.Cookies(b.console)[0].Value)
	stop()
	testenv.Must(t, os.RemoveAll(s.path("home/cache")))
	testenv.Must(t, os.RemoveAll(s.path("home/halter.db.reserve")))
}

func (s sample) checkConsole(t *testing.T) {
	h, ticket := s.home(t), read(t, s.path("ticket.txt"))
	h.configureReview()
	// The sample is made to look recent, since all three expire within a day.
	h.execute("UPDATE approvals SET expires = ?", time.Now().Add(time.Hour).UnixMilli())
	h.execute("UPDATE forms SET seen = ?", time.Now().UnixMilli())
	h.renewSignIn(ticket)

	address, _ := h.serve()
	b := newBrowser(t, address)
	b.Jar.SetCookies(b.console, []*http.Cookie{{Name: "halter-console", Value: ticket}})
	testenv.Contains(t, b.post(formPage, read(t, s.path("form.txt"))), "has acted only once", "count.md")
	if count := strings.TrimSpace(h.run("memory", "show", "/memories/team/count.md")); count != "II" {
		t.Errorf("the form has not acted exactly once, since the file holds %q", count)
	}

	waiting := b.get("/approvals")
	testenv.Contains(t, waiting, "<dt>Run</dt>", "Write the sample&#39;s report.", "reviewed words")
	b.post("/approvals/"+b.find(waiting, `id="approval-(.+?)"`)+"/allow", b.form("/approvals"))
	h.prints("Done.", "runs", "resume", "sample")
	h.prints("reviewed words", "memory", "show", "/memories/team/report.md")
}

// renewSignIn moves the end of the stored sign-in, which is encrypted with a key from its ticket.
func (h home) renewSignIn(ticket string) {
	key := hmac.New(sha256.New, []byte(ticket))
	key.Write([]byte("seal"))
	block, err := aes.NewCipher(key.Sum(nil))
	testenv.Must(h.t, err)
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	testenv.Must(h.t, err)
	db := h.database()
	defer db.Close()
	var name string
	var sealed []byte
	testenv.Must(h.t, db.QueryRow("SELECT name, state FROM sessions WHERE name LIKE 'console %'").Scan(&name, &sealed))
	plain, err := sealer.Open(nil, nil, sealed, nil)
	testenv.Must(h.t, err)
	plain = regexp.MustCompile(`"expires":".+?"`).ReplaceAll(plain, []byte(`"expires":"`+time.Now().Add(time.Hour).Format(time.RFC3339)+`"`))
	h.execute("UPDATE sessions SET state = ?, updated = ? WHERE name = ?", sealer.Seal(nil, nil, plain, nil), time.Now().Unix(), name)
}

// A browser keeps the console's cookie, and sends its forms.
type browser struct {
	*http.Client
	t       *testing.T
	console *url.URL
}

func newBrowser(t *testing.T, address string) browser {
	jar, _ := cookiejar.New(nil)
	console, err := url.Parse(address + "/console")
	testenv.Must(t, err)
	return browser{&http.Client{Jar: jar}, t, console}
}

func (b browser) get(page string) string        { return b.send(http.MethodGet, page, "") }
func (b browser) post(page, form string) string { return b.send(http.MethodPost, page, form) }

func (b browser) send(method, page, form string) string {
	request, _ := http.NewRequest(method, b.console.String()+page, strings.NewReader(form))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Origin", "http://"+b.console.Host)
	response, err := b.Do(request)
	testenv.Must(b.t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		b.t.Fatalf("%s %s: %s\n%s", method, page, response.Status, body)
	}
	return string(body)
}

// form returns the hidden fields of a page's form, and the fields whose names and values are in typed.
func (b browser) form(page string, typed ...string) string {
	text := b.get(page)
	fields := url.Values{"csrf": {b.find(text, `name="csrf" value="(.+?)"`)}, "form": {b.find(text, `name="form" value="(.+?)"`)}}
	for i := 0; i < len(typed); i += 2 {
		fields.Set(typed[i], typed[i+1])
	}
	return fields.Encode()
}

func (b browser) find(text, pattern string) string {
	found := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if found == nil {
		b.t.Fatalf("%s is not in:\n%s", pattern, text)
	}
	return found[1]
}

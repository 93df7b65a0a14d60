package console_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/halter/halter/internal/test/testenv"
)

func startChromium(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")),
		chromedp.DisableGPU, chromedp.WindowSize(1200, 800), chromedp.StartTimeout(time.Minute), chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+host+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		closeTab()
		quit()
	})
	testenv.Must(t, chromedp.Do(ctx))
	return ctx
}

// A team is the site as one test uses it.
type team struct {
	*site
	t        *testing.T
	chromium context.Context
	tenant   string
}

// A person has a browser with cookies of its own. A page of the console that breaks its content policy, throws or
// asks another server for anything fails the test.
type person struct {
	team
	ctx   context.Context
	login string
}

// stranger returns a person who has not signed in. Their group is dev, lead or boss.
func (m team) stranger(group, name string) person {
	m.t.Helper()
	ctx, closeTab := chromedp.NewContext(m.chromium, chromedp.WithNewBrowserContext())
	ctx, giveUp := context.WithTimeout(ctx, 4*time.Minute)
	var mu sync.Mutex
	var faults []string
	m.t.Cleanup(func() {
		closeTab()
		giveUp()
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 {
			m.t.Error(strings.Join(faults, "\n"))
		}
	})
	testenv.Must(m.t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			// A data: URL reaches no server. Chromium loads the icon of a date field from one.
			if strings.HasPrefix(e.DocumentURL, m.origin) && !strings.HasPrefix(e.Request.URL, m.origin+"/") && !strings.HasPrefix(e.Request.URL, "data:") {
				faults = append(faults, "a request for "+e.Request.URL)
			}
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				faults = append(faults, e.Entry.Text)
			}
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprintf("%+v", e.ExceptionDetails.Exception))
		}
	}))
	return person{m, ctx, m.tenant + "." + group + "." + name}
}

// person returns someone who has signed in at the issuer.
func (m team) person(group, name string) person {
	m.t.Helper()
	p := m.stranger(group, name)
	p.visit("")
	p.signIn()
	return p
}

// signIn goes from the console's sign-in page through the issuer's pages, and back.
func (p person) signIn() {
	p.t.Helper()
	p.press("#issuer")
	p.sees("h1", "Sign-in")
	p.fill("[name=login]", p.login)
	p.fill("[name=password]", "any")
	p.press("button")
	p.agree()
}

// agree consents on the issuer's page, and waits until the browser is back in the console.
func (p person) agree() {
	p.t.Helper()
	p.sees("h1", "Authorize")
	p.press("button")
	p.sees(".caller", "oidc+")
}

func (p person) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	testenv.Must(p.t, chromedp.Do(p.ctx, steps...))
}

func (p person) visit(path string) {
	p.t.Helper()
	p.do(chromedp.Navigate(p.origin + "/console" + path))
}

// ask returns the value of a JavaScript expression as text. It returns "" while a page is loading.
func (p person) ask(format string, args ...any) string {
	text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.readyState === 'complete' ? String("+fmt.Sprintf(format, args...)+") : ''"))
	return text
}

func (p person) fill(selector, text string) {
	p.t.Helper()
	p.until("filling "+selector, func() bool {
		return p.ask("(document.querySelector(%q).value = %s, 'done')", selector, quote(text)) == "done"
	})
}

func (p person) value(selector string) string {
	return p.ask("document.querySelector(%q).value", selector)
}

// middle scrolls an element into sight, and returns its middle.
func (p person) middle(selector string) (x, y float64) {
	p.t.Helper()
	p.until("finding "+selector, func() bool {
		_, err := fmt.Sscan(p.ask("(e => (e.scrollIntoView({block: 'nearest'}), e = e.getClientRects()[0], `${e.x + e.width/2} ${e.y + e.height/2}`))(document.querySelector(%q))", selector), &x, &y)
		return err == nil
	})
	return x, y
}

func (p person) click(selector string) { p.t.Helper(); p.do(chromedp.MouseClickXY(p.middle(selector))) }

// loading does something that loads a page, and waits for that.
func (p person) loading(do func()) {
	p.t.Helper()
	p.until("the last page has loaded", func() bool { return p.ask("window.left = true") == "true" })
	do()
	p.until("the next page has loaded", func() bool { return p.ask("window.left") == "undefined" })
}

func (p person) press(selector string) { p.t.Helper(); p.loading(func() { p.click(selector) }) }

// doubleClick presses a button twice. A browser may merge two quick clicks, so one more copy of the form is sent beside them.
func (p person) doubleClick(selector string) {
	p.t.Helper()
	p.loading(func() {
		// The pause is inside the page, because DevTools' commands are held back during a navigation.
		p.ask("(b => { fetch(b.getAttribute('formaction') ?? b.form.action, {method: 'POST', body: new URLSearchParams(new FormData(b.form)), redirect: 'manual'});"+
			"b.click(); setTimeout(() => b.click(), 30) })(document.querySelector(%q))", selector)
	})
}

func (p person) until(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(40 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("waited in vain for %s at %s:\n%.3000s", what, p.ask("location"), p.text("body"))
		}
	}
}

func (p person) text(selector string) string {
	return p.ask("[...document.querySelectorAll(%q)].map(e => e.innerText).join('\\n')", selector)
}

// sees waits until elements show some texts, and checks that no markup has become an element.
func (p person) sees(selector string, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.until(fmt.Sprintf("%q in %s", text, selector), func() bool { return strings.Contains(p.text(selector), text) })
	}
	p.counts(".planted", 0)
}

func (p person) lacks(selector string, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if shown := p.text(selector); shown == "" || strings.Contains(shown, text) {
			p.t.Errorf("want no %q in %s:\n%.3000s", text, selector, shown)
		}
	}
}

func (p person) counts(selector string, want int) {
	p.t.Helper()
	p.until(fmt.Sprint(want, " of ", selector), func() bool { return p.ask("document.querySelectorAll(%q).length", selector) == fmt.Sprint(want) })
}

func (p person) is(what, got, want string) {
	p.t.Helper()
	if got != want {
		p.t.Errorf("%s is %q, want %q", what, got, want)
	}
}

// look checks that nothing on the page is out of sight, in a window and on a phone. If HALTER_TEST_SCREENSHOTS names a
// folder, it saves a picture of each.
func (p person) look(name string) {
	p.t.Helper()
	for _, width := range []int64{375, 1200} {
		p.do(chromedp.EmulateViewport(width, 800))
		p.is(fmt.Sprintf("what overflows on %s at %d pixels", name, width),
			p.ask("'[' + [...document.querySelectorAll('html, .table, .card')].filter(e => e.scrollWidth > e.clientWidth).map(e => e.tagName + '.' + e.className) + ']'"), "[]")
		if dir := os.Getenv("HALTER_TEST_SCREENSHOTS"); dir != "" {
			p.ask("scrollTo(0, 0)")
			picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
			testenv.Must(p.t, err)
			testenv.Must(p.t, os.WriteFile(filepath.Join(dir, fmt.Sprint(name, "-", width, ".png")), picture, 0o600))
		}
	}
}

package console_test

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/halter/halter/internal/test/testenv"
)

// TestTheConsole starts the site and the browser once. Its parts run in turn, because some change the whole site.
func TestTheConsole(t *testing.T) {
	s := newSite(t)
	chromium := startChromium(t)
	for i, part := range []struct {
		name string
		test func(team)
	}{
		{"signing in at the issuer", signingIn},
		{"double click, reload and Back", formsActOnce},
		{"stale pages and two approvers", approvers},
		{"a run's page", runsPage},
		{"secrets and logins", accounts},
		{"a secret whose grant is gone", withdrawnGrant},
		{"what is inside a plugin", pluginContents},
		{"right-to-left text and markup", textStaysText},
		{"without JavaScript", withoutScripts},
		{"an ended sign-in", endedSignIn},
		{"the audit trail, cost and triggers", reports},
		{"a dead server", deadServer},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(team{s, t, chromium, fmt.Sprint("team", i)}) })
	}
}

func quote(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// write returns the line of a task that has the model write a memory.
func write(name, content string) string {
	return "\nWrite " + quote(map[string]string{"file_path": "/memories/user/" + name, "content": content})
}

// call calls a tool from its page, with fields as names and values in turn.
func (p person) call(tool string, fields ...string) {
	p.t.Helper()
	p.visit("/tools/" + tool)
	for i := 0; i < len(fields); i += 2 {
		p.fill(`[name="field.`+fields[i]+`"]`, fields[i+1])
	}
	p.press("#fields button")
}

// request makes a call that waits, and returns the path of its approval's page.
func (p person) request(name string) string {
	p.t.Helper()
	p.call("Write", "file_path", "/memories/user/"+name, "content", "#!/bin/sh\nset -e\nmake test\n")
	return "/approvals" + p.ask("new URL(document.querySelector('#result a').href).search")
}

// start starts a run, and returns the path of its page.
func (p person) start(task string) string {
	p.t.Helper()
	p.visit("/runs")
	p.fill("#task", task)
	p.press("#start button")
	return "/runs/" + path.Base(p.ask("location.pathname"))
}

func signingIn(m team) {
	ada := m.stranger("boss", "ada")
	ada.do(chromedp.Navigate(m.origin))
	ada.sees("h1", "Sign in")
	ada.visit("/audit?tool=Read")
	ada.look("sign-in")
	ada.signIn()
	ada.sees(".caller", "oidc+ada@example.com", m.tenant, "admin")
	ada.is("the page after signing in", ada.ask("location.pathname + location.search"), "/console/audit?tool=Read")
	cookies, err := chromedp.Call(ada.ctx, network.GetCookies, network.GetCookiesParams{})
	if testenv.Must(m.t, err); len(cookies.Cookies) != 2 {
		m.t.Errorf("the cookies are %s", quote(cookies))
	}
	for _, cookie := range cookies.Cookies {
		if !cookie.Secure || !cookie.HTTPOnly {
			m.t.Errorf("a cookie is %s", quote(cookie))
		}
	}

	// The issuer's answer is of no use in another browser, and a group that has no role gets no further.
	eve := m.stranger("guest", "eve")
	var mu sync.Mutex
	var answer string
	testenv.Must(m.t, chromedp.Listen(eve.ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && strings.Contains(e.Request.URL, "/console/sign-in/callback?") {
			mu.Lock()
			defer mu.Unlock()
			answer = e.Request.URL
		}
	}))
	eve.visit("")
	eve.press("#issuer")
	eve.fill("[name=login]", eve.login)
	eve.fill("[name=password]", "any")
	eve.press("button")
	eve.press("button")
	eve.sees("main", "no role that this server knows")
	eve.look("failure")
	ada.press(".caller button")
	mu.Lock()
	stolen := answer
	mu.Unlock()
	ada.do(chromedp.Navigate(stolen))
	ada.sees("main", "not begun in this browser")

	ada.fill("#token", m.halter(m.t, "token", "create", "ops", "--tenant", m.tenant))
	ada.press("form button")
	ada.sees(".caller", "ops")
}

func formsActOnce(m team) {
	ada := m.person("dev", "ada")
	ada.visit("/tools/lab-count")
	ada.fill(`[name="field.name"]`, "clicked")
	ada.fill(`[name="field.seconds"]`, "0.5")
	before := m.posts.Load()
	ada.doubleClick("#fields button")
	ada.sees("main", `"clicked" has had 1`, "acted only once")
	if sent := m.posts.Load() - before; sent < 2 {
		m.t.Errorf("the form was sent %d times", sent)
	}
	ada.look("tool")
	ada.loading(func() { ada.ask("location.reload()") })
	ada.sees("#result", `"clicked" has had 1`)
	ada.press(`nav a[href$="/runs"]`)
	ada.ask("history.back()")
	ada.sees("#result", `"clicked" has had 1`)
	ada.is("the number of calls", fmt.Sprint(m.counted(m.t, "clicked")), "1")
	// A call that takes longer than a second copy waits gets there by way of a page that loads itself again.
	ada.visit("/tools/lab-count")
	ada.fill(`[name="field.name"]`, "long")
	ada.fill(`[name="field.seconds"]`, "12")
	ada.doubleClick("#fields button")
	ada.sees("#result", `"long" has had 1`)
	// The same call from a new page is meant.
	ada.visit("/tools/lab-count")
	ada.loading(func() { ada.do(chromedp.SendKeys(chromedp.CSS(`[name="field.name"]`), "clicked\r")) })
	ada.sees("#result", `"clicked" has had 2`)
	ada.do(chromedp.Focus(chromedp.CSS(`[name="field.name"]`)), chromedp.KeyEvent("\r", chromedp.KeyModifiers(chromedp.ModifierShift)))
	ada.counts(`textarea[name="field.name"]`, 1)

	ada.visit("/runs")
	ada.fill("#task", "Say hello.")
	ada.doubleClick("#start button")
	ada.sees("#status", "finished")
	ada.fill("#run textarea", "Once more.")
	ada.doubleClick("#run button")
	ada.sees("#timeline .markdown", "Once more.")
	ada.loading(func() { ada.ask("location.reload()") })
	ada.counts(".by-person", 2)
	ada.visit("/runs")
	ada.counts("td a", 1)
	// The operator sees the runs of every tenant.
	if listed := m.halter(m.t, "runs", "list"); !regexp.MustCompile(`(?s)^TENANT .*\n` + m.tenant + ` .*Say hello`).MatchString(listed) {
		m.t.Errorf("the operator sees:\n%s", listed)
	}
	ada.is("another tenant's runs", m.halter(m.t, "runs", "list", "--tenant", "other", "--json"), "[]")
}

func approvers(m team) {
	ada, bob, eli := m.person("dev", "ada"), m.person("lead", "bob"), m.person("lead", "eli")
	first, second := ada.request("review-1.sh"), ada.request("review-2.sh")
	ada.visit(first)
	ada.sees(".approval", "#!/bin/sh\nset -e\nmake test", "You cannot allow it")
	ada.counts(".approval .primary", 0)

	bob.visit("/approvals")
	eli.visit("/approvals")
	bob.look("approvals")
	bob.press(".approval button:not(.primary)")
	bob.sees(".approval", "denied until", "in 59 minutes")
	eli.press(".approval .primary")
	eli.sees("main", "bob@example.com has already denied", "review-1.sh")
	eli.look("approval")

	bob.click(".approval summary")
	bob.press(".approval details button")
	bob.sees(".approval .state", "pending")
	// A slow double click: its second half lands on the page that the first has loaded.
	eli.visit("/approvals")
	x, y := eli.middle(".approval .primary")
	eli.loading(func() { eli.do(chromedp.MouseClickXY(x, y)) })
	eli.counts("button.primary", 0)
	eli.do(chromedp.MouseClickXY(x, y))
	eli.visit("/approvals")
	eli.counts(".approval.is-pending", 1)
	eli.sees(".approval.is-allowed", "review-2.sh")
	ada.visit(second)
	ada.sees(".approval", "eli@example.com")

	bob.visit(first)
	eli.visit(first)
	at := time.Now().Add(time.Second).UnixMilli()
	for p, button := range map[*person]string{&bob: ".approval .primary", &eli: ".approval button:not(.primary)"} {
		p.ask("setTimeout(() => document.querySelector(%q).click(), %d - Date.now())", button, at)
	}
	bob.sees(".approval", "Decided by")
	eli.sees(".approval", "Decided by")
	eli.is("the state that the second approver sees", eli.text(".approval .state"), bob.text(".approval .state"))
	eli.is("the number of refusals", fmt.Sprint(strings.Count(bob.text("main")+eli.text("main"), "has already")), "1")
}

func runsPage(m team) {
	ada, boss := m.person("dev", "ada"), m.person("boss", "bea")
	run := ada.start(longTask)
	ada.sees("#awaited", "ask-how.sh", "#!/bin/sh\nmake test", "Run the tests")
	ada.sees("#pending", "1")
	ada.sees("#timeline .markdown strong", "1")
	ada.sees("#timeline .is-ok", "lab-test", "ok test 1500 of the suite\nthe very end")
	ada.lacks("#timeline", `\x1b`, "**")
	ada.look("run")
	boss.visit("/approvals")
	boss.sees(".approval", path.Base(run), "Run the tests")

	// The next call comes while the page still loads, and must not take the place of the one that was read.
	ada.fill("#run textarea", "A half-written thought")
	ada.press("#awaited .primary")
	ada.sees("#timeline .decision", "by oidc+ada@example.com")
	ada.sees("#status", "Read the call that waits")
	ada.counts("button.primary", 0)
	ada.is("the message", ada.value("#run textarea"), "A half-written thought")
	ada.press("#read")
	ada.sees("#awaited", "ask-more.md")
	ada.is("the message", ada.value("#run textarea"), "A half-written thought")

	boss.visit(run)
	boss.sees("main", "you can only read it")
	boss.press("#awaited button:not(.primary)")
	ada.sees("#timeline .is-error", "by oidc+bea@example.com")
	ada.counts("#awaited *", 0)
	ada.counts("#pending[hidden]", 1)
	ada.sees("#timeline .is-running", "lab-count")
	ada.press("#status button")
	ada.sees("#timeline .is-cut-off", "lab-count", "may have done some or all of its work")
	ada.look("run-ended")

	boss.visit("/runs")
	boss.sees("table", "Run the tests", "cancelled")
	boss.look("runs")
	boss.visit("/audit?tool=lab-test")
	boss.sees("table", "lab/test")
	boss.visit("/audit")
	boss.look("audit")
	boss.fill("[name=outcome]", "failed")
	boss.press(".filters button")
	boss.sees("table", "denied")
	boss.counts("table .is-ok", 0)
	boss.visit("/sandboxes")
	boss.look("sandboxes")
}

func accounts(m team) {
	ada, bob := m.person("dev", "ada"), m.person("dev", "bob")
	ada.call("notes-whoami")
	ada.sees("#result", "needs a login")
	ada.lacks("#result", "halter login")
	ada.press("#result .hint a")
	ada.counts(".secret", 1)
	ada.sees("#secret-SHOP_KEY", "a shared value", strings.TrimPrefix(m.services, "http://"))
	ada.look("accounts")
	ada.press(`.login:has([value="notes"]) button`)
	ada.agree()
	ada.sees("main", "You are logged in to notes")
	ada.loading(func() { ada.ask("location.reload()") })
	ada.call("notes-whoami")
	ada.sees("#result", "you are "+ada.login)

	ada.visit("/accounts")
	ada.press(`.login:has([value="coded"]) button`)
	ada.look("accounts-code")
	back := ada.ask("location")
	ada.loading(func() { ada.ask("location = document.querySelector('#code a').href") })
	ada.sees("h1", "Confirm Device")
	ada.press("button")
	ada.sees("h1", "Authorize")
	ada.press("button")
	ada.sees("h1", "Success")
	ada.do(chromedp.Navigate(back))
	ada.press("#code button")
	ada.sees("main", "You are logged in to coded")
	ada.call("coded-whoami")
	ada.sees("#result", "you are "+ada.login)

	set := func(value string, fields ...string) {
		ada.visit("/accounts")
		for i := 0; i < len(fields); i += 2 {
			ada.fill(".secret [name="+fields[i]+"]", fields[i+1])
		}
		ada.fill(".secret [name=value]", value)
		ada.press(".secret .send button")
		ada.is("whether the page holds the value", ada.ask("document.body.outerHTML.includes(%q)", value), "false")
	}
	set("adas-own-key", "name", "OIDC_SECRET")
	ada.sees(".problem", "of your tools is granted")
	set("adas-own-key", "hosts", "other.example.com")
	ada.sees(".problem", "its hosts have changed")
	set("q-q")
	ada.sees(".problem", "fewer than 12")
	set("adas-own-key")
	ada.sees("#secret-SHOP_KEY", "your own value")
	ada.call("shop-whoami")
	ada.sees("#result", "you are ADAS-OWN-KEY")
	bob.call("shop-whoami")
	bob.sees("#result", "you are THE-SHARED-KEY")
	bob.call("notes-whoami")
	bob.sees("#result", "needs a login")

	ada.visit("/accounts")
	ada.click(".secret summary")
	ada.press(".secret details button")
	ada.sees("#secret-SHOP_KEY", "a shared value")
	ada.press(`.login:has([value="notes"]) button`)
	ada.call("notes-whoami")
	ada.sees("#result", "needs a login")
	ada.visit("/audit")
	ada.sees("table", "secret set", "secret remove")
	ada.visit("/plugins/shop")
	ada.sees("main", "on a remote server", "What is inside", "sha256:", "SHOP_KEY")
	ada.look("plugin")
}

func withdrawnGrant(m team) {
	ada, bob := m.person("dev", "ada"), m.person("dev", "bob")
	for _, p := range []person{ada, bob} {
		p.visit("/accounts")
		p.fill(".secret [name=value]", "the-key-of-"+p.login)
		p.press(".secret .send button")
	}
	m.halter(m.t, "remove", "shop")
	ada.visit("/accounts")
	ada.counts(".secret", 1)
	ada.sees("#secret-SHOP_KEY", "your own value", "None of your tools is granted")
	ada.counts(".secret [name=value]", 0)
	ada.click(".secret summary")
	ada.look("accounts-withdrawn")
	ada.press(".secret details button")
	ada.sees("main", "Your value of SHOP_KEY is removed")
	ada.counts(".secret", 0)
	bob.visit("/accounts")
	bob.sees("#secret-SHOP_KEY", "your own value")
	// Once the model uses the secret, the page that Bob has open removes nothing.
	m.configure(m.t, "name: scripted,", "name: scripted, secret: SHOP_KEY,")
	bob.click(".secret summary")
	bob.press(".secret details button")
	bob.sees("main", "None of your tools is granted a secret")
	bob.visit("/accounts")
	bob.counts(".secret", 0)
	m.configure(m.t, " secret: SHOP_KEY,", "")
	ada.is("the number of values that stay, which are Bob's and the shared one", fmt.Sprint(strings.Count(m.halter(m.t, "secret", "list"), "SHOP_KEY")), "2")
}

func pluginContents(m team) {
	ada := m.person("dev", "ada")
	ada.visit("/plugins/kit")
	ada.sees("#inside", "its dependencies are not known")
	ada.visit("/plugins/boxed")
	ada.sees("#inside", "MIT", markup, "image registry.example.com/box", "code that its SBOM does not list")
	ada.look("contents")
	const download = `(r => (r.open("GET", document.querySelector("#inside dd a").href, false), r.send(), JSON.parse(r.responseText).components[0].name))(new XMLHttpRequest)`
	ada.is("the download's first component", ada.ask(download), "registry.example.com/box")
}

// order returns "rtl" if the first letter of a word is drawn to the right of its second, and otherwise "ltr".
func (p person) order(selector, word string) string {
	return p.ask(`((word, texts) => {
		while (texts.nextNode() && !texts.currentNode.data.includes(word));
		const left = i => { const r = new Range(), at = texts.currentNode.data.indexOf(word) + i; r.setStart(texts.currentNode, at); r.setEnd(texts.currentNode, at + 1); return r.getBoundingClientRect().left };
		return left(0) > left(1) ? "rtl" : "ltr";
	})(%s, document.createTreeWalker(document.querySelector(%q), NodeFilter.SHOW_TEXT))`, quote(word), selector)
}

func textStaysText(m team) {
	const hebrew, arabic, emoji, name = "שלום", "مرحبا", "👩\u200d💻 ❤\ufe0f", "ask <b class=planted>#?.md"
	content := hebrew + " עולם!\n" + arabic + " بالعالم\n" + emoji + "\n" + markup + "\u202e && \u200b"
	ada := m.person("dev", longName)
	ada.sees("main", "kit-wide", "sha256:", markup)
	ada.look("plugins")
	ada.press(`a[href*="/tools/kit-"]`)
	ada.sees("#description", markup)
	ada.sees("#fields", markup)
	ada.press("#fields button")

	ada.start(hebrew + " " + markup + write(name, content))
	ada.sees("#awaited", name, markup+`\u{202E} && \u{200B}`)
	ada.sees("#awaited mark", `\u{202E}`, `\u{200D}`)
	ada.is("the order in an approval", ada.order("#awaited", hebrew), "ltr")
	ada.is("the order in a task", ada.order("#timeline", hebrew), "rtl")
	ada.press("#awaited .primary")
	ada.sees("#timeline .markdown", markup)
	ada.sees("#status", "finished")
	for _, page := range []string{"approvals", "runs", "audit", "memories"} {
		ada.visit("/" + page)
		ada.look(page + "-long")
	}
	ada.press("td a")
	ada.sees("main", name, emoji, markup+`\u{202E}`, "Version 1")
	ada.is("the order in a memory", ada.order(".reading", hebrew)+ada.order(".reading", arabic), "rtlrtl")
	ada.look("memory")

	m.halter(m.t, "memory", "remove", "/memories/user/"+name, "--tenant", m.tenant, "--user", "oidc+"+longName+"@example.com")
	ada.visit("/memories")
	ada.counts("td a", 0)
	ada.fill("[name=removed]", "1")
	ada.press(".filters button")
	ada.press("td a")
	ada.sees("main", "The file was removed", "Version 1")
}

func withoutScripts(m team) {
	ada := m.stranger("dev", "ada")
	_, err := chromedp.Call(ada.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	testenv.Must(m.t, err)
	ada.visit("")
	ada.signIn()
	run := ada.start("Take a note." + write("ask.md", "A note."))
	ada.until("the call waits", func() bool { ada.visit(run); return ada.text("#awaited") != "" })
	ada.fill("#run textarea", "Typed before")
	ada.press("#awaited .primary")
	ada.is("the message", ada.value("#run textarea"), "Typed before")
	ada.until("the run ends", func() bool { ada.visit(run); return strings.Contains(ada.text("#status"), "finished") })
}

func endedSignIn(m team) {
	const task = "A long task,\ntyped with care."
	ada := m.person("dev", "ada")
	ada.visit("/runs")
	ada.fill("#task", task)
	m.configure(m.t, "lifetime: 1h", "lifetime: 1ms")
	ada.press("#start button")
	m.configure(m.t, "lifetime: 1ms", "lifetime: 1h")
	ada.sees("main", "sign-in has ended", "nothing was done", "What you typed will be there again")
	ada.look("sign-in-ended")
	ada.press("#issuer") // The issuer still knows her.
	ada.sees("main", "What you typed is filled in again", "No runs")
	ada.is("the task", ada.value("#task"), task)

	// She signs out and in again in another tab, so this page's form belongs to no sign-in.
	token := m.halter(m.t, "token", "create", "ada", "--tenant", m.tenant)
	ada.ask("fetch('/console/sign-in', {method: 'POST', body: new URLSearchParams({token: %q})}).then(() => window.again = true)", token)
	ada.until("the second sign-in", func() bool { return ada.ask("window.again") == "true" })
	ada.press("#start button")
	ada.sees("main", "from another sign-in")
	ada.press(".hint a")
	ada.is("the task", ada.value("#task"), task)
	ada.press("#start button")
	ada.sees("#status", "finished")
}

func deadServer(m team) {
	ada := m.person("dev", "ada")
	m.only.Store(m.replicas[0])
	ada.start(`lab-count {"name": "dying", "seconds": 300}`)
	ada.until("the call has arrived", func() bool { return m.counted(m.t, "dying") == 1 })
	ada.sees("#status", "running")
	testenv.Must(m.t, m.replicas[0].cmd.Process.Kill())
	ada.counts("#lost:not([hidden])", 1)
	ada.lacks(".bar", "running")
	ada.look("run-lost")
	m.only.Store(m.replicas[1])
	ada.sees("#timeline", "outcome unknown")
	ada.sees("#status", "finished")
	ada.counts("#lost[hidden]", 1)
}

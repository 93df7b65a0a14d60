package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// A downListener hangs up on every connection until up is set. It keeps its port meanwhile.
type downListener struct {
	net.Listener
	up atomic.Bool
}

func (l *downListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || l.up.Load() {
			return conn, err
		}
		_ = conn.Close()
	}
}

func TestAWebhookArrivesAfterAnOutageAndARestart(t *testing.T) {
	testenv.Databases(t, func(t *testing.T, database string) {
		const key = "the-hook-key"
		arrived := make(chan mcpMessage, 100)
		receiver := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mac := hmac.New(sha256.New, []byte(key))
			if mac.Write(body); r.Header.Get("X-Hub-Signature-256") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) {
				t.Errorf("%s has a wrong signature", body)
			}
			arrived <- body
		}))
		listener := &downListener{Listener: receiver.Listener}
		receiver.Listener = listener
		receiver.Start()
		t.Cleanup(receiver.Close)
		next := func(event, link string) mcpMessage {
			t.Helper()
			select {
			case m := <-arrived:
				m.want(t, "event", event)
				m.want(t, "url", "https://halter.example.com"+link+m.at("id").String())
				m.has(t, "text", m.at("url").String())
				return m
			case <-time.After(mcpPatience):
				t.Fatal("no webhook arrived for ", event)
				return nil
			}
		}

		h := newMCPHome(t)
		h.configure(fmt.Sprintf("database: %q\npolicy: [{tool: Glob, action: review}]\npublic_url: https://halter.example.com\nnotify: [{url: %q, events: [approval, run], secret: HOOK_KEY}]\n", database, receiver.URL+"/hook") +
			modelSetting(t, "anthropic", func(c scripted.Conversation) scripted.Answer {
				if strings.Contains(c.Messages[0].Text, "Look") {
					return scripted.Answer{Calls: []scripted.Call{call("Glob", `{"pattern":"run"}`)}}
				}
				return scripted.Answer{Text: "done"}
			}))
		set := h.command("secret", "set", "HOOK_KEY")
		set.Stdin = strings.NewReader(key)
		testenv.Output(t, set)

		token, first := h.run("token", "create", "alice"), &replica{home: h}
		first.start()
		waiting := first.call(token, "Glob", `{"pattern":"private"}`)
		first.call(token, "Glob", `{"pattern":"private"}`) // The same approval is not announced again.
		awaitRun(t, "doctor reports the failure", func() bool {
			out, _ := h.command("doctor").Output()
			return strings.Contains(string(out), "undelivered events: 1")
		})
		first.kill()
		servers := []mcpServer{h.serveHTTP(), h.serveHTTP()}
		listener.up.Store(true)
		m := next("approval", "/console/approvals?id=")
		waiting.has(t, "result.content.0.text", "halter approvals allow "+m.at("id").String())
		if m.want(t, "user", "alice"); strings.Contains(string(m), "private") {
			t.Errorf("%s holds the arguments", m)
		}

		run := h.command("run", "Look.", "--id", "looking", "--detach", "--server", strings.TrimSuffix(servers[0].url, "/mcp"))
		run.Env = append(run.Env, "HALTER_TOKEN="+token)
		testenv.Output(t, run)
		next("approval", "/console/approvals?id=")
		h.run("runs", "cancel", "looking")
		next("run", "/console/runs/").want(t, "state", "cancelled")
		for _, server := range servers {
			testenv.Must(t, server.Process.Signal(syscall.SIGTERM))
			server.wait()
		}

		// Without a server, each process delivers its own events.
		h.stdio(mcpLegacy).call("Glob", `{"pattern":"stdio"}`)
		next("approval", "/console/approvals?id=").want(t, "user", "local")
		h.run("run", "Answer.", "--id", "nightly")
		m = next("run", "/console/runs/")
		m.want(t, "id", "nightly")
		if m.want(t, "state", "finished"); len(arrived) > 0 {
			t.Errorf("%s came too", <-arrived)
		}
	})
}

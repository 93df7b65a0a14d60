package wasm

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/pluginvars"
)

func TestAGuestSeesNoEnvironment(t *testing.T) {
	t.Setenv("HALTER_MARKER", "present")
	p := load(newEngine(t), kit(t), Spec{Config: map[string]string{"org": "acme"}})
	got := mustUse(t, p, Call{}, "env", "", 0) + mustUse(t, p, Call{}, "config", "HALTER_MARKER", 0) + mustUse(t, p, Call{}, "config", "org", 0)
	if got != "[] []acme" {
		t.Errorf("the environment, arguments and two settings are %q", got)
	}
}

func TestGuestOutputReachesOnlyTheLogAndIsEscaped(t *testing.T) {
	module := kit(t)
	stdio, err := os.CreateTemp(t.TempDir(), "")
	testenv.Must(t, err)
	defer stdio.Close()
	const text = "a\x1b[2J\a\rb\u009b\xff"
	host := &testHost{}
	p := load(newEngine(t), guest(t, `(data (i32.const 1024) "a\1b[2J\07\0db\c2\9b\ff")
		(func (export "log") (call $log_info (call $input)))
		(func (export "print") (result i32) (call $print (i32.const 1024) (i32.const 11)))
		(func (export "fail") (call $error_set (call $input)))`), Spec{})
	func() {
		defer func(stdout, stderr *os.File) { os.Stdout, os.Stderr = stdout, stderr }(os.Stdout, os.Stderr)
		os.Stdout, os.Stderr = stdio, stdio
		mustUse(t, load(newEngine(t), module, Spec{}), Call{Host: host}, "print", "a\x1b[2J", 1)
		wantOutput(t, p, Call{Host: host}, "log", text, "")
		wantOutput(t, p, Call{Host: host}, "print", "", "")
	}()
	shown := host.logged() + fmt.Sprint(fails(t, p, Call{}, "fail", text))
	if strings.Count(shown, `a\x1b[2J`) != 5 || strings.ContainsAny(shown, "\x1b\a\r\u009b") || strings.Contains(shown, "\xff") {
		t.Errorf("want the text five times, escaped, in %q", shown)
	}
	if written, err := os.ReadFile(stdio.Name()); err != nil || len(written) > 0 {
		t.Errorf("the process's own output has %q, with error %v", written, err)
	}
}

func TestTenantsThatAlternateOnOneInstanceSeeOnlyTheirOwn(t *testing.T) {
	onBothPaths(t, func(t *testing.T, e *Engine) {
		p := load(e, kit(t), Spec{Mounts: []string{"/workspace", "/"}})
		calls := map[string]Call{}
		for _, tenant := range []string{"ada", "bob"} {
			host := replying("reply for " + tenant)
			host.files = folder(t, tenant, "file of "+tenant)
			calls[tenant] = Call{Session: tenant, Host: host, Vars: &pluginvars.Vars{}}
			mustUse(t, p, calls[tenant], "var", "variable of "+tenant, 0)
		}
		wantFastPath(t, p, func() {
			for tenant, other := range map[string]string{"ada": "bob", "bob": "ada"} {
				for _, c := range [][3]string{
					{"read", "/workspace/" + tenant, "file of " + tenant}, {"read", "/" + tenant, "file of " + tenant},
					{"list", "/workspace", "[- " + tenant + "]"}, {"fetch", "http://example.test", "reply for " + tenant},
					{"var", "variable of " + tenant, "variable of " + tenant},
				} {
					if got := mustUse(t, p, calls[tenant], c[0], c[1], 0); got != c[2] {
						t.Errorf("%s gave %q, want %q", c[0], got, c[2])
					}
				}
				_, err := use(t.Context(), p, calls[tenant], "read", "/workspace/"+other, 0)
				wantError(t, err, nil, "No such file")
			}
			for _, tool := range []string{"read", "write", "list", "mkdir", "remove"} {
				_, err := use(t.Context(), p, Call{Host: &testHost{}}, tool, "/workspace/ada", 0)
				wantError(t, err, nil, "Not implemented")
			}
			if got := mustUse(t, p, Call{}, "var", "x", 0); got != "" {
				t.Errorf("a call without variables read %q", got)
			}
		})
	})
}

func TestPluginsOfOneModuleKeepTheirOwnSettings(t *testing.T) {
	onBothPaths(t, func(t *testing.T, e *Engine) {
		plugins := map[string]*Plugin{}
		for _, org := range []string{"acme", "globex"} {
			plugins[org] = load(e, kit(t), Spec{Config: map[string]string{"org": org}})
		}
		for _, org := range []string{"acme", "globex", "acme"} {
			if got := mustUse(t, plugins[org], Call{}, "config", "org", 0); got != org {
				t.Errorf("the plugin of %s read %q", org, got)
			}
		}
	})
}

func TestAnHTTPReplyEndsWithItsCall(t *testing.T) {
	module := guest(t, `(func (export "fetch") (result i32) (drop (call $http_request (call $input) (i64.const 0))) (call $reply (call $http_headers)))
		(func (export "status") (result i32) (call $number (call $http_status_code)))
		(func (export "headers") (result i32) (call $reply (call $http_headers)))
		(func (export "body") (result i32) (local $at i64) (local $bits i64)
			(drop (call $alloc (i64.const 1000)))
			(loop (local.set $bits (i64.or (local.get $bits) (call $load_u64 (local.get $at))))
				(br_if 0 (i64.ne (local.tee $at (i64.add (local.get $at) (i64.const 8))) (i64.const 4000))))
			(call $number (i64.ne (local.get $bits) (i64.const 0))))`)
	onBothPaths(t, func(t *testing.T, e *Engine) {
		p := load(e, module, Spec{})
		wantFastPath(t, p, func() {
			for export, want := range map[string]string{"status": "0", "headers": "{}", "body": "0"} {
				wantOutput(t, p, Call{Host: replying("ada")}, "fetch", `{"url":"http://example.test"}`, `{"x-from":"ada"}`)
				wantOutput(t, p, Call{}, export, "", want)
			}
		})
	})
}

func TestARequestArrivesAsTheGuestMadeIt(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprint(w, r.Method, " ", r.URL, " ", r.Header.Get("Accept"), " ", string(body))
	}))
	defer server.Close()
	host := &testHost{http: func(_ context.Context, req *http.Request) (*http.Response, error) { return server.Client().Do(req) }}
	p := load(newEngine(t), guest(t, `(data (i32.const 1024) "body")
		(func (export "f") (result i32) (call $reply (call $http_request (call $input) (call $text (i32.const 1024)))))`), Spec{})
	wantOutput(t, p, Call{Host: host}, "f", `{"url":"`+server.URL+`/a?b=c","method":"put","headers":{"accept":"text/plain"}}`, "PUT /a?b=c text/plain body")
}

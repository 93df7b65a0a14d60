package audit_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/network/oauth"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/egress"
)

type describer struct {
	testing.TB
	*audit.Credentials
	db     *store.DB
	config config.Config
}

func newDescriber(t testing.TB, record string) *describer {
	home, err := config.Locate(t.TempDir(), "")
	testenv.Must(t, err)
	db := store.Open(home, &config.Config{})
	t.Cleanup(func() { _ = db.Close() })
	vault := secrets.Open(home, db, nil)
	testenv.Must(t, vault.Set(t.Context(), "acme/bob/UNUSED", []byte("stored/value+1"), nil))
	return &describer{t, &audit.Credentials{Vault: vault, Logins: logins.Open(db, vault)}, db, config.Config{Audit: config.Audit{Record: record}}}
}

func (d *describer) record(outcome store.Outcome, call audit.Call) store.Record {
	r := store.Record{Time: time.Now(), Call: "c", Tenant: "acme", User: "bob", Outcome: outcome}
	if call.Config, call.Scrubber = &d.config, new(egress.Scrubber); call.Used == nil {
		call.Used = audit.NewUsage(&d.config)
	}
	d.Describe(d.Context(), &r, call)
	return r
}

func (d *describer) arguments(text string) string {
	return string(d.record(store.OK, audit.Call{Arguments: json.RawMessage(text)}).Arguments)
}

func TestArgumentsAreRecordedWithoutCredentials(t *testing.T) {
	d := newDescriber(t, config.RecordArguments)
	t.Setenv("DECLARED_VALUE", "from-a-variable")
	d.config.Secrets = map[string]config.Secret{"DECLARED": {Env: "DECLARED_VALUE"}}
	d.arguments(`{}`) // What follows is stored after the first look.
	testenv.Must(t, d.Vault.Set(t.Context(), "PIN", []byte("73519246"), nil))
	key := store.LoginKey{Plugin: "p", Tenant: "t", User: "u", Target: "s1"}
	sealed, err := d.Vault.Seal(`login "p" "t" "u" "s1"`, []byte(plainjson.Of(map[string]any{"format": 1, "value": oauth.Login{Token: oauth.Token{Access: "access-1234", Refresh: "refresh-1234"}}})))
	testenv.Must(t, err)
	testenv.Must(t, d.db.PutLogin(t.Context(), key, sealed, `{"format":1}`))
	_, token, err := d.db.CreateToken(t.Context(), store.Token{Tenant: "t", User: "u"})
	testenv.Must(t, err)

	for given, want := range map[string]string{
		`{"b": [1e999, true, null, {}], "a": "x && y", "a": 2}`: `{"b":[1e999,true,null,{}],"a":"x && y","a":2}`,
		`{"c":"echo \u0073tored\/value+1 stored%2Fvalue%2B1"}`:  `{"c":"echo [secret UNUSED] [secret UNUSED]"}`,
		`{"from-a-variable":73519246}`:                          `{"[secret DECLARED]":"[secret PIN]"}`,
		`["access-1234","refresh-1234","` + token + `"]`:        `["[login token]","[login token]","[credential]"]`,
		`["psql postgres://me:p@ss$1@db/x"]`:                    `["psql postgres://me:[credential]@db/x"]`,
		`["https://ghp_abc@host/a https://ghp_abc:x@host/b"]`:   `["https://[credential]@host/a https://[credential]@host/b"]`,
		`["https://h/?q=1&api_key=abc&X-Amz-Signature=d#top"]`:  `["https://h/?q=1&api_key=[credential]&X-Amz-Signature=[credential]#top"]`,
		`["curl -H 'Authorization: Bearer abcdefgh.1' h"]`:      `["curl -H 'Authorization: Bearer [credential]' h"]`,
		`{"db_password":"hunter2","max_tokens":2,"key":"k"}`:    `{"db_password":"[credential]","max_tokens":2,"key":"k"}`,
		`["ssh://git@host:22/a http://h:80/@x?email=a@b"]`:      `["ssh://git@host:22/a http://h:80/@x?email=a@b"]`,
		`["echo http://a:b;reboot;@h ?token=$(reboot)"]`:        `["echo http://a:b;reboot;@h ?token=$(reboot)"]`,
		`{"github_token":"ghp_1","password":12345678}`:          `{"github_token":"[credential]","password":"[credential]"}`,
		`{"token":["a",["b"]],"n":["c"]}`:                       `{"token":["[credential]",["[credential]"]],"n":["c"]}`,
		`{"api_key":"prefixhunter2 stored/value+1"}`:            `{"api_key":"[credential]"}`,
		`{"api_key":"stored/value+1"}`:                          `{"api_key":"[secret UNUSED]"}`,
		`not JSON: stored/value+1`:                              `"not JSON: [secret UNUSED]"`,
	} {
		if got := d.arguments(given); got != want {
			t.Errorf("%s\n got %s\nwant %s", given, got, want)
		}
	}
}

func TestLargeArgumentsAreCutAfterTheyAreScrubbed(t *testing.T) {
	d := newDescriber(t, config.RecordArguments)
	// The cut falls among the secrets, so cutting first would leave a part of one.
	got := d.arguments(fmt.Sprintf(`{"content":%q,"file_path":"/workspace/a"}`, strings.Repeat("éstored/value+1", 1<<16)))
	if !strings.HasSuffix(got, `é[secret UNUSED]","file_path":"/workspace/a"}`) || strings.Contains(got, "ést") || strings.Contains(got, "1é") ||
		!strings.Contains(got, " bytes left out]") || len(got) < 60<<10 {
		t.Errorf("the arguments have %d bytes, and end in %s", len(got), got[len(got)-100:])
	}
	if got := d.arguments("[" + strings.Repeat("1,", 1<<20) + "1]"); !strings.HasSuffix(got, `1,1[2097155 bytes in all]"`) {
		t.Errorf("a long list ends in %s", got[len(got)-100:])
	}
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{`{"a":["\u0000\ud800",1]}`, "\xff\x00", strings.Repeat("[", 10000) + strings.Repeat("]", 10000), `"` + strings.Repeat(`\u0001`, 1<<16) + `"`} {
		f.Add(seed)
		f.Add(`{"command":` + seed + `,"password":` + seed + `,"` + strings.Repeat("k", 1<<16) + `":` + seed + `}`)
	}
	d := newDescriber(f, config.RecordArguments)
	f.Fuzz(func(t *testing.T, arguments string) {
		d.TB = t
		r := d.record(store.Failed, audit.Call{Arguments: json.RawMessage(arguments), Reply: arguments})
		data, err := json.Marshal(r)
		if testenv.Must(t, errors.Join(err, json.Unmarshal(data, new(store.Record)))); len(r.Arguments) > 64<<10 || len(r.Error) > 1100 {
			t.Errorf("the arguments have %d bytes, and the error has %d", len(r.Arguments), len(r.Error))
		}
	})
}

func TestAFailureHasAReasonButByDefaultNoArguments(t *testing.T) {
	d := newDescriber(t, "")
	used := audit.NewUsage(&d.config)
	used.AddUse(egress.Use{Host: "h", Port: 443, Method: "GET", Path: "/private"})
	r := d.record(store.Failed, audit.Call{Used: used, Arguments: json.RawMessage(`{"query":"my diagnosis"}`), Reply: "the query my diagnosis failed with stored/value+1"})
	if want := "the query [argument] failed with [secret UNUSED]"; r.Error != want || r.Arguments != nil || r.Requests != nil {
		t.Errorf("got %+v", r)
	}
	used.SetExitCode(3)
	if r = d.record(store.Failed, audit.Call{Used: used, Reply: "private output"}); r.Error != "the command ended with exit code 3" || *r.ExitCode != 3 {
		t.Errorf("got %+v", r)
	}
}

func TestRequestsAreCountedAndBounded(t *testing.T) {
	d := newDescriber(t, config.RecordArguments)
	used := audit.NewUsage(&d.config)
	used.AddUse(egress.Use{Host: "db", Port: 5432})
	used.AddUse(egress.Use{Host: "db", Port: 5432})
	for i := range 300 {
		used.AddUse(egress.Use{Host: "h", Port: 443, Method: "PUT", Path: fmt.Sprint("/stored%2Fvalue+1/", i)})
	}
	r := d.record(store.OK, audit.Call{Used: used})
	if len(r.Requests) != 256 || r.MoreRequests != 45 || r.Requests[0] != (store.Request{Method: "TCP", Host: "db:5432", Times: 2}) || r.Requests[1].Path != "/[secret UNUSED]/0" {
		t.Errorf("got %d requests and %d more, beginning with %v", len(r.Requests), r.MoreRequests, r.Requests[:2])
	}
}

func TestWithoutTheDatabaseTextIsWithheld(t *testing.T) {
	d := newDescriber(t, config.RecordArguments)
	testenv.Must(t, d.db.Close())
	r := d.record(store.Failed, audit.Call{Arguments: json.RawMessage(`["stored/value+1"]`), Reply: "stored/value+1"})
	if text := plainjson.Of(r); strings.Contains(text, "value+1") || !strings.Contains(r.Error, "not recorded") {
		t.Errorf("got %s", text)
	}
}

func TestAnOrdinaryCallCostsNothingMore(t *testing.T) {
	var nothing *audit.Credentials // A look at the stored secrets would panic.
	call := audit.Call{Config: &config.Config{}, Scrubber: new(egress.Scrubber), Used: new(audit.Usage), Arguments: json.RawMessage(`{"a":1}`)}
	r, ctx := store.Record{Outcome: store.OK}, t.Context()
	if n := testing.AllocsPerRun(10, func() { nothing.Describe(ctx, &r, call) }); n != 0 {
		t.Errorf("it allocates %v times", n)
	}
}

package audit_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
)

// recorded returns the arguments as a record has them.
func (d *describer) recorded(arguments string) (all map[string]any) {
	text := d.arguments(arguments)
	if testenv.Must(d, json.Unmarshal([]byte(text), &all)); len(text) > 64<<10 {
		d.Errorf("the arguments have %d bytes", len(text))
	}
	return all
}

func TestCommandsLoseTheirCredentialsAndNothingElse(t *testing.T) {
	d := newDescriber(t, config.RecordArguments)
	// Each <> is a credential.
	for _, command := range []string{
		`curl -u alice:<> h`, "curl -s 'h?a=1&b=2' \\\n --user='alice:<>'", `curl -su alice:<> h`, `["curl","-u","alice:<>"]`,
		`PGPASSWORD=<> psql`, `export GITHUB_TOKEN=<>; ls`, `A_SECRET="<>" B_TOKEN='<>' make`, `mysql --password=<> db`,
		`curl -d '{"password":"<>","user":"a"}' h`, `curl -d "{\"api_key\": \"<>\"}" h`, `curl 'h?github_token=<>&page=2'`,
		`curl -H X-Vault-Token:<> --header 'PRIVATE-TOKEN: <>' -H "X-Api-Key: <>" h`,
		`PASSWORD=<>$(rm -rf x)`, `env PASSWORD=<>${IFS}reboot`, `env PASSWORD=<>$IFS/sbin/reboot`, `env {A=1,"B="PASSWORD=<>,reboot}`,
		`PASSWORD=$(rm -rf x)`, "PASSWORD=`reboot`", `PASSWORD="$(rm -rf x)"`, `curl -u a:$(reboot) -d '{"token":"'$(reboot)'"}'`,
		`PASSWORD= reboot`, `TOKEN=$OTHER make`, `echo "PASSWORD="; reboot; echo ""`, `token=read_token()`,
		`llm --max_tokens=100 -d '{"max_tokens":100}' 'h?max_tokens=100'`, `curl h && docker run -u 1000:1000 image`,
		`rm -token: important-file.txt`, `rm a-token: important-file.txt`, `rm api-key: important-file.txt`, `rm "-token: important-file.txt"`,
	} {
		got := d.recorded(plainjson.Of(map[string]string{"command": strings.ReplaceAll(command, "<>", "ghp_hunter22")}))["command"]
		if want := strings.ReplaceAll(command, "<>", "[credential]"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestPaddingDoesNotPushACommandOut(t *testing.T) {
	d := newDescriber(t, config.RecordArguments)
	padding := func(count int, key, value string) (members string) {
		for i := range count {
			members += fmt.Sprintf(`"%d%s":%s,`, i, key, value)
		}
		return members
	}
	command := "echo " + strings.Repeat("deed ", 4000)
	for name, members := range map[string]string{
		"long values": padding(3, "", `"`+strings.Repeat("x", 30<<10)+`"`),
		"escapes":     padding(200, "", `"`+strings.Repeat(`\u0001`, 200)+`"`),
		"long keys":   padding(3, strings.Repeat("k", 30<<10), "1"),
		"many keys":   padding(2000, "", `["`+strings.Repeat("x", 200)+`"]`),
		"depth":       padding(1, "", strings.Repeat("[", 100)+strings.Repeat("]", 100)),
		"repetition":  strings.Repeat(`"command":"true",`, 5000),
	} {
		if got := d.recorded(`{` + members + `"command":"` + command + `","path":"p"}`); got["command"] != command || got["path"] != "p" {
			t.Errorf("%s: the command is %.80v, and the path is %v", name, got["command"], got["path"])
		}
	}
	if got := d.recorded(`{` + padding(1000, "", `"`+strings.Repeat("x", 100)+`"`) + `"command":"ls"}`); got["[keys left out]"] != 872.0 {
		t.Errorf("%v keys are left out", got["[keys left out]"])
	}
}

func TestALongCommandKeepsItsEnds(t *testing.T) {
	d := newDescriber(t, config.RecordArguments)
	command := "first; " + strings.Repeat(" ", 200_000) + "; TOKEN=hunter2hunter last"
	used := audit.NewUsage(&d.config)
	used.AddCommand([]string{command})
	ofBash, _ := d.recorded(`{"command":"` + command + `"}`)["command"].(string)
	for _, got := range []string{ofBash, strings.Trim(d.record(store.OK, audit.Call{Used: used}).Commands[0], `["]`)} {
		start, rest, _ := strings.Cut(got, "[")
		count, end, _ := strings.Cut(rest, " bytes left out]")
		// The credential is one byte longer than what replaces it.
		if !strings.HasPrefix(start, "first; ") || !strings.HasSuffix(end, "; TOKEN=[credential] last") || count != fmt.Sprint(len(command)-1-len(start)-len(end)) {
			t.Errorf("got %q, with %d and %d bytes", strings.Fields(got), len(start), len(end))
		}
	}
}

func TestAPersonalSecretAffectsOnlyItsOwner(t *testing.T) {
	d := newDescriber(t, config.RecordArguments)
	const command = "echo stored/value+1"
	sent := new(egress.Scrubber)
	sent.Add("stored/value+1", "placeholder")
	for user, want := range map[secrets.Owner]string{
		{Tenant: "acme", User: "bob"}: "echo [secret UNUSED]", {Tenant: "acme", User: "alice"}: command, {Tenant: "other", User: "bob"}: command,
	} {
		r := store.Record{Tenant: user.Tenant, User: user.User, Outcome: store.OK}
		d.Describe(t.Context(), &r, audit.Call{Config: &d.config, Scrubber: sent, Used: new(audit.Usage), Arguments: json.RawMessage(`"` + command + `"`)})
		err := d.CheckCommand(t.Context(), &d.config, user, "sh", "-c", command)
		if string(r.Arguments) != `"`+want+`"` || errors.Is(err, callerr.ErrDenied) != (want != command) {
			t.Errorf("%v: the record has %s, and the check gave %v", user, r.Arguments, err)
		}
	}
	testenv.Must(t, d.CheckCommand(t.Context(), &config.Config{}, secrets.Owner{Tenant: "acme", User: "bob"}, command))
}

func TestASecretFromACommandIsKnownOnceItIsUsed(t *testing.T) {
	d := newDescriber(t, config.RecordArguments)
	home, err := config.Locate(t.TempDir(), "")
	testenv.Must(t, err)
	d.config.Secrets = map[string]config.Secret{"MADE": {Command: []string{"echo", "made-value"}}}
	d.Vault = secrets.Open(home, d.db, d.config.Secrets)
	if got := d.arguments(`"made-value"`); got != `"made-value"` {
		t.Errorf("before its command has run, got %s", got)
	}
	secret, err := d.Vault.Find(t.Context(), d.config.Secrets, "MADE")
	testenv.Must(t, err)
	_, err = secret.Value(t.Context())
	testenv.Must(t, err)
	if got, err := d.arguments(`"made-value"`), d.CheckCommand(t.Context(), &d.config, secrets.Owner{}, "made-value"); got != `"[secret MADE]"` || err == nil {
		t.Errorf("got %s, and the check gave %v", got, err)
	}
}

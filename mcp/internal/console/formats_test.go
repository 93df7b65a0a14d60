package console

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAScriptShowsAsItsLinesAndNoValuePassesForAnother(t *testing.T) {
	for data, want := range map[string][]argument{
		`{"command":"ls\nrm x","n":12,"s":"12"}`: {{"command", "text of 2 lines", "ls\nrm x"}, {"n", "JSON", "12"}, {"s", "text", "12"}},
		`{"path":"a.md\n","empty":""}`:           {{"path", "JSON", `"a.md\n"`}, {"empty", "JSON", `""`}},
		`{"edits":[{"new":"a\nb\n","more":[]}]}`: {{"edits[0].new", "text of 2 lines, ending with a line break", "a\nb\n"}, {"edits[0].more", "JSON", "[]"}},
		`{"a.b":"x"}`:                            {{`"a.b"`, "text", "x"}},
		`{"a":`:                                  {{"", "not JSON", `{"a":`}},
		`{}`:                                     nil,
	} {
		if got := argumentsIn([]byte(data)); !slices.Equal(got, want) {
			t.Errorf("%s shows as %q", data, got)
		}
	}
	many := argumentsIn([]byte(`{"list":[` + strings.Repeat(`"a\nb",`, maxArguments) + `"last"]}`))
	if len(many) != 1 || !strings.Contains(many[0].Value, "last") {
		t.Errorf("a long list shows as %.200q", many)
	}
}

func TestOutputLosesItsTerminalCodesAndKeepsItsEnd(t *testing.T) {
	if got := output("\x1b[1;31mred\x1b(B\x1b[m \x1b]8;;http://a.test\x1b\\link\x1b]8;;\x07\r\n1%\r2% \u202e\u200f"); got != "red link\n1%\n2% \\u{202E}\u200f" {
		t.Errorf("got %q", got)
	}
	if got := clip(8, "a"+strings.Repeat("é", 100)+"end"); got != "aé\n… 198 bytes left out …\nend" {
		t.Errorf("got %q", got)
	}
}

func TestAHintLeadsToThePageThatDoesTheSame(t *testing.T) {
	for hint, want := range map[string]string{
		"once the user has run `halter approvals allow k3v7`, make the same call again": "{open the approval /console/approvals?id=k3v7}",
		"halter --config a.yaml runs resume nightly":                                    "{press Resume to go on }",
		"halter login notes --tenant acme --user ada":                                   "{log in under Accounts /console/accounts}",
		"halter secret set KEY --host a.test --tenant acme --user ada":                  "{set your own value under Accounts /console/accounts}",
		"halter grant fetch --host a.test":                                              "{halter grant fetch --host a.test }",
	} {
		if got := fmt.Sprint(adviceFor(hint)); got != want {
			t.Errorf("%q became %s", hint, got)
		}
	}
}

func TestMarkdownShowsAddressesAndHTMLAsText(t *testing.T) {
	got := string(markdown("**Done**, see [the log](http://a.test/?k=1) <b>x</b> ![p](/console/x) <http://b.test> &#x202e;\n\n<script>\nx\n</script>"))
	for _, want := range []string{"<strong>Done</strong>", "the log (<code>http://a.test/?k=1</code>)", "&lt;b&gt;x&lt;/b&gt;", "<code>/console/x</code>", "<code>http://b.test</code>", `\u{202E}`, "&lt;/script&gt;"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}

func FuzzMarkdownMakesOnlyHarmlessElements(f *testing.F) {
	harmless := regexp.MustCompile(`</?(p|br|hr|h[1-6]|em|strong|del|pre|code|[uo]l|li|blockquote|table|thead|tbody|t[rhd])( (class|align|start)="[^"<>]*")?>`)
	for _, seed := range []string{"[a](javascript:alert(1))", "<img src=x onerror=alert(1)>", "```\"><x>\n<y>\n```", "|a|\n|:-:|\n|<i>|", "3. [a]\n\n[a]: /x 'y'", "![<b>](x)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := string(markdown(text)); strings.ContainsAny(harmless.ReplaceAllString(got, ""), "<>") {
			t.Errorf("%q became %q", text, got)
		}
	})
}

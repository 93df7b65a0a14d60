package launcher

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/halter/halter/internal/message/hint"
)

// words splits a line at spaces. A ~ stands for a space within a word.
func words(line string) []string {
	all := strings.Fields(line)
	for i := range all {
		all[i] = strings.ReplaceAll(all[i], "~", " ")
	}
	return all
}

var understood = map[string]Command{
	`npx -y @a/b@latest --port 1`:                          {Source: "npm:@a/b", Args: words("--port 1")},
	`npx a@^1.2 -y`:                                        {Source: "npm:a@^1.2", Args: words("-y")},
	`cmd /c npx.cmd --yes a`:                               {Source: "npm:a"},
	`C:\Program~Files\nodejs\npx.cmd a`:                    {Source: "npm:a"},
	`/usr/bin/npx~-y~@a/b x`:                               {Source: "npm:@a/b", Args: words("x")},
	`cmd.exe /d /s /C npx~-y~a`:                            {Source: "npm:a"},
	`wsl bash -lc K=1~exec~npx~a~'b~c'`:                    {Source: "npm:a", Args: words("b~c"), Env: words("K=1")},
	`env K=1 bunx --bun a`:                                 {Source: "npm:a", Env: words("K=1")},
	`pnpm dlx a`:                                           {Source: "npm:a"},
	`npm exec --package=a@1 -- other x`:                    {Source: "npm:a@1", Bin: "other", Args: words("x")},
	`npx -y -p @a/b b`:                                     {Source: "npm:@a/b"},
	`uvx a.b@latest -v`:                                    {Source: "pypi:a.b", Args: words("-v")},
	`uvx -q --from a[x,y]==1.0 b c`:                        {Source: "pypi:a[x,y]@1.0", Bin: "b", Args: words("c")},
	`uv tool run --env-file .env a@2`:                      {Source: "pypi:a@2", EnvFiles: words(".env")},
	`pipx run --spec ~a~ b.exe`:                            {Source: "pypi:a", Bin: "b"},
	`uvx --from a>=1,~<2 a`:                                {Source: "pypi:a@>=1,<2"},
	`uvx --python 3.12 a`:                                  {Source: "pypi:a", Notes: []string{"the launcher's flag --python is left out"}},
	`docker run -it --rm -e A --env=B=1 -eC=2 a/b:1 -e D`:  {Source: "image:a/b:1", Env: words("A B=1 C=2"), Args: words("-e D")},
	`podman run -v C:\x:/x:ro,z --volume /y:/z a`:          {Source: "image:a", Mounts: []Mount{{`C:\x`, "/x", true}, {"/y", "/z", false}}},
	`docker run --mount type=bind,src=/a,dst=/b,ro h:5/i`:  {Source: "image:h:5/i", Mounts: []Mount{{"/a", "/b", true}}},
	`docker run --cap-add ALL --privileged a`:              {Source: "image:a", Notes: []string{"Docker's flag --privileged is left out, since a sandbox never has that access", "Docker's flag --cap-add is left out"}},
	`npx mcp-remote@1 https://h/sse?a=b 9696 --header A:b`: {Source: "remote:https://h/sse?a=b", Headers: words("A:b")},
	`mcp-remote --ignore-tool delete* http://h --debug`:    {Source: "remote:http://h", Hide: words("delete*")},
	`npx -y supergateway --sse https://h --oauth2Bearer k`: {Source: "remote:https://h", Headers: words("Authorization:Bearer~k")},
	`uvx mcp-proxy --headers A b https://h`:                {Source: "remote:https://h", Headers: words("A:b")},
}

func TestCommandLinesBecomeSources(t *testing.T) {
	for line, want := range understood {
		got, err := Parse(words(line))
		if err != nil {
			t.Errorf("%s: %v", line, err)
			continue
		}
		if len(got.Args) == 0 {
			got.Args = nil
		}
		if !reflect.DeepEqual(*got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", line, *got, want)
		}
	}
}

var refused = map[string]string{
	`node /srv/MARKER/index.js`:                 "local program node",
	`uv --directory /MARKER run server.py`:      "local program uv",
	`npx github:MARKER/b`:                       "not from a registry",
	`uvx --from git+https://MARKER@h/r a`:       "not from a registry",
	`npx --odd MARKER a`:                        "does not know the flag --odd",
	`npx -y`:                                    "names no package",
	`npx -y @smithery/cli run a --key MARKER`:   "downloads the real server",
	`sh -c cd~/MARKER~&&~npx~a`:                 "shell script",
	`docker run -e`:                             "has no value",
	`docker run --entrypoint MARKER a`:          "entry point",
	`docker run -- --privileged`:                "names no image",
	`docker mcp gateway run`:                    "Docker's gateway",
	`npx supergateway --stdio MARKER`:           "without a URL",
	`env env env env env env env env env npx a`: "nested",
}

func TestWhatCannotBeCarriedSaysWhyAndShowsNoValue(t *testing.T) {
	for line, want := range refused {
		if _, err := Parse(words(line)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(hint.Text(err), "MARKER") {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
	if _, err := Parse(words("/opt/bin/halter serve")); !errors.Is(err, ErrHalter) {
		t.Errorf("halter's own entry gives %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for line := range understood {
		f.Add(line)
	}
	for line := range refused {
		f.Add(line)
	}
	source := regexp.MustCompile(`^((npm|pypi|image):[@\w][[:print:]]*$|remote:(?i:https?)://)`)
	f.Fuzz(func(t *testing.T, line string) {
		argv := words(line)
		c, err := Parse(argv)
		if !reflect.DeepEqual(argv, words(line)) {
			t.Error("the arguments were changed")
		}
		said := fmt.Sprint(err)
		if err == nil {
			if said = strings.Join(c.Notes, " "); !source.MatchString(c.Source) {
				t.Errorf("the source is %q", c.Source)
			}
		}
		if strings.ContainsFunc(said, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("%q is not safe to print", said)
		}
	})
}

package cli_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// blocks returns the fenced blocks of a language under one heading of a page of the manual.
func blocks(t *testing.T, page, heading, language string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", page))
	testenv.Must(t, err)
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var all strings.Builder
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		all.WriteString(block[1])
	}
	if all.Len() == 0 {
		t.Fatalf("%s has no %s under %q", page, language, heading)
	}
	return all.String()
}

// offline runs a script in a network namespace that has nothing but loopback.
func (u *user) offline(script string) (string, error) {
	needRoot(u.t)
	// A reader takes a moment to type the next command.
	script = strings.ReplaceAll(script, ":5000 &\n", ":5000 &\nuntil (: </dev/tcp/127.0.0.1/5000) 2>/dev/null; do kill -0 $!; sleep 0.05; done\n")
	cmd := exec.Command("unshare", "--net", "bash", "-ec", "trap 'for job in $(jobs -p); do kill $job; done' EXIT\n"+testenv.Program(u.t, "ip")+" link set lo up\n"+script)
	cmd.Dir, cmd.Env = u.dir, u.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (u *user) follow(script string) string {
	u.t.Helper()
	out, err := u.offline(script)
	if err != nil {
		u.t.Fatalf("%v\n%s", err, out)
	}
	return out
}

func TestPublishingWalkThrough(t *testing.T) {
	t.Parallel()
	out := newUser(t).follow(blocks(t, "guide-publish.md", "From nothing to a signed package", "sh"))
	contains(t, out, "2 cases passed", "signer    sha256:", "\nHello, Ada!\n")
}

func TestTheManualsTestCasePasses(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("issues/plugin.wasm", testenv.GoPlugin(t, filepath.Join(testenv.Root(), "examples/plugins/issues")))
	manifest, err := os.ReadFile(filepath.Join(testenv.Root(), "examples/plugins/issues/plugin.yaml"))
	testenv.Must(t, err)
	u.write("issues/plugin.yaml", append(manifest, "wasm: plugin.wasm\n"...))
	cases := blocks(t, "publishing.md", "Test cases", "yaml")
	u.write("issues/plugin_test.yaml", []byte(cases))
	contains(t, u.run("test", "issues"), "1 case passed")

	for _, wrong := range [][3]string{
		{"Bearer test-token", "Bearer other", `has the header Authorization: "Bearer test-token", not "Bearer other"`},
		{"method: POST", "method: PUT", "should be PUT https://api.github.com/repos/acme/app/issues"},
		{"json: {title: It crashes}", "json: {title: Other}", "which does not have"},
		{"structured: {number: 7}", "structured: {number: 8}", `which does not have {"number":8}`},
		{"structured: {number: 7}", "error: true", "should have failed"},
		{"    expect:", "      - request: {url: \"https://api.github.com/more\"}\n    expect:", "GET https://api.github.com/more never came"},
		{"expect:", "expcet:", `did you mean "expect"?`},
	} {
		u.write("issues/plugin_test.yaml", []byte(strings.Replace(cases, wrong[0], wrong[1], 1)))
		out, err := u.command("test", "issues").CombinedOutput()
		if contains(t, string(out), wrong[2]); err == nil {
			t.Errorf("with %q, the cases passed", wrong[1])
		}
	}
}

func TestAirGapWalkThrough(t *testing.T) {
	t.Parallel()
	const image = "registry.example.com/team/toolbox:1"
	engine, mark := testenv.Docker(t), rand.Text()
	docker := func(args ...string) *exec.Cmd {
		return exec.Command(testenv.Program(t, "docker"), append([]string{"--host", engine}, args...)...)
	}
	container := testenv.Output(t, docker("create", "--network", "none", testenv.Image, "true"))
	id := testenv.Output(t, docker("commit", "--change", "ENV BUNDLED="+mark, container, image))
	testenv.Output(t, docker("rm", container))
	t.Cleanup(func() { _ = docker("rmi", "--force", id).Run() })

	outside := newUser(t)
	outside.env = append(outside.env, "DOCKER_HOST="+engine)
	newHome(t, filepath.Join(outside.dir, "vetting"))
	contains(t, outside.follow(blocks(t, "guide-air-gap.md", "On the connected machine", "sh")), "with 2 plugins and 1 image")
	testenv.Output(t, docker("rmi", image))

	carry := func(damage func(bundle []byte)) *user {
		inside := newUser(t)
		inside.env = append(inside.env, "DOCKER_HOST="+engine)
		for _, name := range []string{"vetter.pub", "tools.bundle"} {
			data, err := os.ReadFile(filepath.Join(outside.dir, name))
			if testenv.Must(t, err); name == "tools.bundle" {
				damage(data)
			}
			inside.write(name, data)
		}
		return inside
	}
	steps := blocks(t, "guide-air-gap.md", "On the machine inside", "sh")
	_, withoutTheKey, _ := strings.Cut(steps, "\n")
	for why, attempt := range map[string]struct {
		user   *user
		script string
	}{
		"halter trust add KEY.pub --for bundles": {carry(func([]byte) {}), withoutTheKey},
		"tools.bundle":                           {carry(func(bundle []byte) { bundle[len(bundle)/2] ^= 1 }), steps},
	} {
		out, err := attempt.user.offline(attempt.script)
		if contains(t, out, why); err == nil || attempt.user.run("list", "--json") != "[]" || docker("image", "inspect", id).Run() == nil {
			t.Errorf("something was installed: %s", out)
		}
	}
	contains(t, carry(func([]byte) {}).follow(steps), "\n42\n", "BUNDLED="+mark)
}

func TestDemo(t *testing.T) {
	t.Parallel()
	testenv.Bwrap(t)
	testenv.Halter(t)
	out, err := exec.Command(filepath.Join(testenv.Root(), "scripts", "demo")).CombinedOutput()
	if contains(t, string(out), `{"lines":`, fmt.Sprintf("uid=%d(user)", cmp.Or(os.Getuid(), 1000)), "wc may not read /etc/passwd"); err != nil {
		t.Error(err)
	}
}

func TestDemoWithoutAnEngine(t *testing.T) {
	t.Parallel()
	testenv.Halter(t)
	none := "unix://" + filepath.Join(t.TempDir(), "none.sock")
	demo := exec.Command(filepath.Join(testenv.Root(), "scripts", "demo"))
	demo.Env = append(os.Environ(), "HALTER_BWRAP="+testenv.Program(t, "false"), "DOCKER_HOST="+none, "CONTAINER_HOST="+none)
	contains(t, testenv.Output(t, demo), `{"lines":`, "wc may not read /etc/passwd", "Left out: a command in the sandbox", "start Docker or Podman")
}

package remoteservers_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// TestLoginConformance runs every scenario that the official suite has for a client's authorization, each under the last two
// versions of MCP that it applies to. A warning fails a scenario too.
func TestLoginConformance(t *testing.T) {
	suite, node := installed(t, "node", "node_modules/.bin/conformance"), testenv.Program(t, "node")
	self, err := os.Executable()
	testenv.Must(t, err)
	listed := testenv.Output(t, exec.CommandContext(t.Context(), node, suite, "list", "--client"))
	scenarios := regexp.MustCompile(`(?m)^\s*- auth/(\S+) \[(.*)\]`).FindAllStringSubmatch(listed, -1)
	if len(scenarios) < 33 {
		t.Fatalf("the suite lists %d scenarios:\n%s", len(scenarios), listed)
	}
	allPassed, compiled := regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed, 0 warnings`), t.TempDir()
	for _, scenario := range scenarios {
		versions := strings.Split(scenario[2], ",")
		for _, version := range versions[max(0, len(versions)-2):] {
			t.Run(scenario[1]+","+version, func(t *testing.T) {
				t.Parallel()
				cmd := exec.CommandContext(t.Context(), node, suite, "client", "--command", self, "--scenario", "auth/"+scenario[1], "--timeout", "120000")
				if version != "extension" {
					cmd.Args = append(cmd.Args, "--spec-version", version)
				}
				cmd.Dir = t.TempDir()
				cmd.Env = append(os.Environ(), "HOME="+cmd.Dir, "TMPDIR="+cmd.Dir, "NODE_COMPILE_CACHE="+compiled, "NO_COLOR=1", "HALTER_TEST_BINARY="+testenv.Halter(t))
				if out, err := cmd.CombinedOutput(); err != nil || !allPassed.Match(out) {
					t.Errorf("%v\n%s", err, out)
				}
			})
		}
	}
}

// actAsClientWithLogin does what a person would: it adds the server, calls its tool, opens each page that halter
// prints, and follows halter's hints. So only halter and the browser ever speak to the servers. It returns the exit code.
func actAsClientWithLogin(scenario, address string) int {
	home, err := os.MkdirTemp("", "home")
	if err == nil {
		defer os.RemoveAll(home)
		err = user{home}.logInAndCall(scenario, address)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// loginChoices returns the flags for what a scenario hands its client, and the secrets that those flags name.
func loginChoices(scenario string) (flags []string, secrets map[string]string) {
	var given map[string]string
	_ = json.Unmarshal([]byte(os.Getenv(contextVariable)), &given) // Most scenarios hand over nothing.
	flags, secrets = []string{"--callback", "0"}, map[string]string{}
	for key, flag := range map[string]string{"client_id": "--client-id", "idp_issuer": "--idp", "idp_client_id": "--idp-client-id"} {
		if given[key] != "" {
			flags = append(flags, flag, given[key])
		}
	}
	for key, flag := range map[string]string{"client_secret": "--client-secret", "private_key_pem": "--client-key", "valid_jwt": "--assertion", "idp_id_token": "--assertion"} {
		if name := strings.ToUpper(key); given[key] != "" {
			flags, secrets[name] = append(flags, flag, name), given[key]
		}
	}
	if strings.HasPrefix(scenario, "auth/client-credentials") {
		flags = append(flags, "--client-credentials")
	} else if scenario == "auth/basic-cimd" {
		flags = append(flags, "--client-metadata", "https://conformance-test.local/client-metadata.json")
	}
	return flags, secrets
}

var (
	hostHint   = regexp.MustCompile(`hint: .*(?:run the command again with|halter grant).* --host (localhost:\d+)\n`)
	secretHint = regexp.MustCompile(`hint: halter secret set (\w+) --host (localhost:\d+)`)
)

func (u user) logInAndCall(scenario, address string) error {
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	flags, secrets := loginChoices(scenario)
	add := append([]string{"add", "remote:" + address, "--as", "server", "--yes", "--host", parsed.Host}, flags...)
	call, login := []string{"call", "server-test-tool"}, []string{"login", "server", "--callback", "0"}
	// After a failure the person follows its hint, and tries again. They give up after two more logins.
	for step, logins, todo := 0, 0, [][]string{add, call}; len(todo) > 0; step++ {
		out, err := browse(u.halter(todo[0]...), func(page string) string { return follow(http.DefaultClient, page) })
		fmt.Fprint(os.Stderr, out)
		switch host, secret := hostHint.FindStringSubmatch(out), secretHint.FindStringSubmatch(out); {
		case err == nil:
			todo = todo[1:]
		case step > 10:
			return err
		case host != nil && todo[0][0] == "add":
			todo[0] = append(todo[0], "--host", host[1])
		case host != nil:
			todo = append([][]string{{"grant", "server", "--host", host[1]}}, todo...)
		case secret != nil:
			set := u.halter("secret", "set", secret[1], "--host", secret[2])
			if set.Stdin = strings.NewReader(secrets[secret[1]]); set.Run() != nil {
				return err
			}
		case todo[0][0] == "call" && strings.Contains(out, "hint: halter login server") && logins < 2:
			todo, logins = append([][]string{login}, todo...), logins+1
		default:
			return err
		}
	}
	return nil
}

// follow opens a page that needs no input, and so types nothing at the terminal.
func follow(browser *http.Client, page string) string {
	if resp, err := browser.Get(page); err == nil {
		resp.Body.Close()
	}
	return ""
}

// browse runs halter, and calls open with each address that it prints on a line of its own. What open returns is typed
// into halter's stdin. It returns all that halter printed.
func browse(cmd *exec.Cmd, open func(page string) (typed string)) (string, error) {
	cmd.Env, cmd.Stderr = append(cmd.Env, "BROWSER=", "DISPLAY=", "WAYLAND_DISPLAY="), nil
	printed, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	cmd.Stderr = cmd.Stdout
	keyboard, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		if out.WriteString(lines.Text() + "\n"); strings.HasPrefix(lines.Text(), "  http") {
			fmt.Fprint(keyboard, open(strings.TrimSpace(lines.Text())))
		}
	}
	return out.String(), cmd.Wait()
}

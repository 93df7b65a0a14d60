//go:build linux

package codingday_test

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/halter/halter/internal/test/testenv"
)

// A person has this machine's toolchains, and a home folder whose settings point them at the test's services.
type person struct {
	*services
	t                       *testing.T
	home, engine, initFlags string
	env                     []string
}

func newPerson(t *testing.T, s *services, engine string) person {
	p := person{services: s, t: t, home: t.TempDir(), engine: engine}
	// Go makes its module cache read-only, and only root could then remove the home.
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", p.home).Run() })
	docker := "unix://" + p.home + "/none.sock"
	if engine == "docker" {
		docker = testenv.Docker(t)
		p.initFlags = "--engine docker --image " + imageWithLibraries(t, docker)
	}
	p.env = []string{
		"PATH=" + filepath.Dir(testenv.Halter(t)) + ":" + os.Getenv("PATH"), "HOME=" + p.home, "PYENV_ROOT=" + os.Getenv("PYENV_ROOT"),
		"HALTER_BWRAP=" + testenv.Bwrap(t), "DOCKER_HOST=" + docker, "CONTAINER_HOST=unix://" + p.home + "/none.sock",
		"SSL_CERT_FILE=" + s.gitCertificate, "WARM_CACHE=" + s.warmGoCache,
	}
	for name, text := range map[string]string{
		".gitconfig":           "[user]\nname = Ada\nemail = ada@example.com\n",
		".ssh/id_ed25519":      testenv.ReadFile(t, s.ssh.Key),
		".ssh/known_hosts":     s.ssh.KnownHost,
		".npmrc":               "registry=" + s.npm + "\nupdate-notifier=false\n//other.example.com/:_authToken=" + registryToken + "\n",
		".config/pip/pip.conf": "[global]\nindex-url = " + s.pip + "\n",
		".config/go/env":       "GOPROXY=" + s.goProxy + "\nGOSUMDB=" + s.goSums + "\nGOFLAGS=-modcacherw\n",
	} {
		testenv.WriteFile(t, filepath.Join(p.home, name), text)
	}
	p.run(p.home, "go telemetry off; echo "+gitToken+" | halter secret set GIT_TOKEN --host "+s.git)
	return p
}

// imageWithLibraries returns the test image with the parts of libc and libstdc++ that any distribution's image has.
func imageWithLibraries(t *testing.T, address string) string {
	docker := func(args ...string) *exec.Cmd {
		return exec.Command(testenv.Program(t, "docker"), append([]string{"--host", address}, args...)...)
	}
	container := testenv.Output(t, docker("create", "--network", "none", testenv.Image, "true"))
	defer func() { _ = docker("rm", container).Run() }()
	for _, name := range []string{"libpthread.so.0", "librt.so.1", "libutil.so.1", "libgcc_s.so.1", "libstdc++.so.6"} {
		found, _ := filepath.Glob("/usr/lib/*-linux-gnu/" + name)
		for _, path := range found {
			testenv.Output(t, docker("cp", "--follow-link", path, container+":"+path))
		}
	}
	image := "localhost/halter-day:" + strings.ToLower(rand.Text())
	testenv.Output(t, docker("commit", container, image))
	t.Cleanup(func() { _ = docker("rmi", "--force", image).Run() })
	return image
}

func (p person) in(t *testing.T) person {
	p.t = t
	return p
}

// run runs a command on the host, and returns all its output. A failure ends the test.
func (p person) run(dir, command string) string {
	p.t.Helper()
	cmd := exec.Command("bash", "-ec", command)
	cmd.Dir, cmd.Env = dir, p.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (p person) config() string {
	return testenv.ReadFile(p.t, filepath.Join(p.home, ".config/halter/halter.yaml"))
}

func (p person) remote(task task, protocol string) string {
	return filepath.Join(p.repositories, fmt.Sprintf("%s-%s-%s.git", p.engine, task.name, protocol))
}

// newProject makes a repository with two remotes, and a worktree beside it.
func (p person) newProject(task task) (checkout, worktree string, port int) {
	checkout, port = filepath.Join(p.home, "src", task.name), freeDevPort(p.t)
	worktree = checkout + "-fix"
	for _, file := range txtar.Parse([]byte(testenv.ReadFile(p.t, "testdata/"+task.name+".txtar"))).Files {
		testenv.WriteFile(p.t, filepath.Join(checkout, file.Name), strings.ReplaceAll(string(file.Data), "@PORT@", strconv.Itoa(port)))
	}
	overHTTPS, overSSH := p.remote(task, "https"), p.remote(task, "ssh")
	p.run(checkout, fmt.Sprintf(`git init -q --bare %s; git init -q --bare %s; git init -qb main; git add -A; git commit -qm First
		git remote add origin https://%s/%s; git remote add backup ssh://%s@%s%[2]s; git worktree add -qb fix %[7]s`,
		overHTTPS, overSSH, p.git, filepath.Base(overHTTPS), p.ssh.User, p.ssh.Address, worktree))
	env := "DATABASE_URL=" + p.databaseURL + "\nGOCACHE=$PWD/.cache CGO_ENABLED=0\n"
	testenv.WriteFile(p.t, filepath.Join(checkout, ".env"), env)
	testenv.WriteFile(p.t, filepath.Join(worktree, ".env"), env)
	p.run(worktree, task.prepare)
	return checkout, worktree, port
}

var portsTaken sync.Map

// freeDevPort returns a port of the kind that dev servers use, since init grants no other.
func freeDevPort(t *testing.T) int {
	for _, offset := range mathrand.Perm(100) {
		if _, taken := portsTaken.LoadOrStore(offset, true); taken {
			continue
		} else if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 4000+offset)); err == nil {
			testenv.Must(t, listener.Close())
			return 4000 + offset
		}
	}
	t.Fatal("no port is free")
	return 0
}

// A model calls halter's tools through an MCP client.
type model struct {
	t      *testing.T
	client *client.Client
}

// connect starts halter as an editor does: in the project, and without the toolchains on its PATH.
func (p person) connect(dir string) model {
	start := transport.WithCommandFunc(func(ctx context.Context, command string, _, args []string) (*exec.Cmd, error) {
		cmd := exec.CommandContext(ctx, command, args...)
		cmd.Dir, cmd.Env = dir, slices.Concat(p.env, []string{"PATH=/usr/bin:/bin"})
		return cmd, nil
	})
	c, err := client.NewStdioMCPClientWithOptions(testenv.Halter(p.t), nil, []string{"serve", "--workspace", "."}, start)
	testenv.Must(p.t, err)
	m := model{p.t, c}
	p.t.Cleanup(m.close)
	_, err = c.Initialize(p.t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "test", Version: "1"}}})
	testenv.Must(p.t, err)
	return m
}

func (m model) close() { _ = m.client.Close() }

func (m model) call(tool string, arguments map[string]any, wantError bool) (text string) {
	m.t.Helper()
	result, err := m.client.CallTool(m.t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: arguments}})
	testenv.Must(m.t, err)
	for _, part := range result.Content {
		text += mcp.GetTextFromContent(part)
	}
	if result.IsError != wantError || !wantError && grantHint.MatchString(text) {
		m.t.Fatalf("%s %v, with isError %v:\n%s", tool, arguments, result.IsError, text)
	}
	return text
}

func (m model) must(tool string, arguments map[string]any) {
	m.t.Helper()
	m.call(tool, arguments, false)
}

func (m model) bash(command string) string {
	m.t.Helper()
	return m.call("Bash", map[string]any{"command": command, "timeout": 300_000}, false)
}

func (m model) failing(command string) string {
	m.t.Helper()
	return m.call("Bash", map[string]any{"command": command, "timeout": 300_000}, true)
}

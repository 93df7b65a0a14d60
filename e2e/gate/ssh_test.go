package gate_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/test/testenv"
)

// An sshWorld has a repository on an SSH server, and a user whose home knows that server and holds no key.
type sshWorld struct {
	*wiredWorld
	server *testenv.SSHServer
	remote string
}

func newSSHWorld(t *testing.T, profile string) sshWorld {
	w := sshWorld{wiredWorld: newWiredWorld(t, profile), server: testenv.NewSSHServer(t)}
	w.remote = "ssh://" + w.server.User + "@" + w.server.Address + w.dir + "/app.git"
	w.git("init", "-q", "--bare", "-b", "main", "app.git")
	w.file("user/.ssh/known_hosts", w.server.KnownHost)
	t.Setenv("HOME", filepath.Join(w.dir, "user"))
	t.Setenv("SSH_AUTH_SOCK", "")
	return w
}

func (w sshWorld) git(args ...string) string {
	return testenv.Output(w.t, exec.Command(testenv.Program(w.t, "git"), append([]string{"-C", w.dir}, args...)...))
}

func (w sshWorld) key() []byte {
	key, err := os.ReadFile(w.server.Key)
	testenv.Must(w.t, err)
	return key
}

func (w sshWorld) signIns() int {
	log, _ := os.ReadFile(w.server.Log)
	return strings.Count(string(log), "Accepted publickey")
}

// startAgent puts the server's key in an ssh-agent, and names that in the environment.
func (w sshWorld) startAgent() {
	key, err := ssh.ParseRawPrivateKey(w.key())
	testenv.Must(w.t, err)
	keyring := agent.NewKeyring()
	testenv.Must(w.t, keyring.Add(agent.AddedKey{PrivateKey: key}))
	dir, err := os.MkdirTemp("/tmp", "halter-agent") // short, since it holds a socket
	testenv.Must(w.t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	testenv.Must(w.t, err)
	w.t.Cleanup(func() { _, _ = listener.Close(), os.Remove(dir) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _, _ = agent.ServeAgent(keyring, conn), conn.Close() }()
		}
	}()
	w.t.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
}

func TestGitPushesOverSSHWithAKeyThatTheSandboxNeverHolds(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, profile string) {
		w := newSSHWorld(t, profile)
		w.startAgent()
		has(t, w.fails("git clone "+w.remote), "hint: halter grant --sandbox default --ssh "+w.server.Address)
		is(t, w.left(), "")
		w.grantNetwork(install.SandboxNetwork{SSH: []string{w.server.Address}})
		sum := w.ok(`set -e; cd ~; git clone -q ` + w.remote + ` 2>/dev/null; cd app; head -c 1000000 /dev/urandom >data; git add data
			git -c user.name=a -c user.email=a@example.com commit -qm Data; git push -q origin HEAD:main
			git clone -q ` + w.remote + ` ../again; cmp data ../again/data; git rev-parse HEAD`)
		is(t, w.git("-C", "app.git", "rev-parse", "main"), sum)

		// The grant opens no port, and the sandbox has neither the key nor the agent.
		w.left()
		w.fails(": </dev/tcp/" + strings.Replace(w.server.Address, ":", "/", 1))
		is(t, w.left(), "")
		lacks(t, w.ok("env; grep -rl 'PRIVATE KEY' ~ /tmp /.halter/run; true"), "SSH_AUTH_SOCK", "\n/")
		has(t, w.trail(), `"hosts":["`+w.server.Address+`"]`, `"secrets":["SSH key"]`)
	})
}

func TestWhatAnSSHKeyIsUsedFor(t *testing.T) {
	testenv.Bwrap(t)
	w := newSSHWorld(t, "engine: bwrap")
	list, granted := "git ls-remote "+w.remote, install.SandboxNetwork{SSH: []string{w.server.Address}}
	_, port, _ := net.SplitHostPort(w.server.Address)
	w.grantNetwork(granted)
	has(t, w.fails(list), "no SSH key", "SSH_AUTH_SOCK")
	w.file("user/.ssh/id_ed25519", string(w.key()))

	// Only a server that the user knows is trusted.
	other, err := os.ReadFile(w.server.Key + ".pub")
	testenv.Must(t, err)
	w.file("user/.ssh/known_hosts", strings.Fields(w.server.KnownHost)[0]+" "+string(other))
	has(t, w.fails(list), "not the one in known_hosts")
	w.file("user/.ssh/known_hosts", "")
	has(t, w.fails(list), "is not in known_hosts", "ssh -p "+port+" 127.0.0.1")
	w.file("user/.ssh/known_hosts", "# servers\r\n"+strings.TrimSpace(w.server.KnownHost)+"\r\n")

	// The key runs nothing but git.
	for _, command := range []string{"id", "git-upload-pack '/a'; id", "git-upload-pack '--help'", "git-upload-pack '/a$(id)'", "git-lfs-authenticate /a download"} {
		quoted := "'" + strings.ReplaceAll(command, "'", `'\''`) + "'"
		has(t, w.fails("$GIT_SSH_COMMAND -p "+port+" "+w.server.User+"@127.0.0.1 "+quoted), "halter: ", "Exit code 255")
	}

	// The users of a server do not get the keys of its account, and neither does a host that is granted for plain TCP.
	member := w.member("ada")
	has(t, member.fails("Bash", "command", list), "may not use the SSH keys of its own account")
	w.revokeNetwork(granted)
	w.allow(w.server.Address)
	w.left()
	has(t, w.fails(list), "Host key verification failed", "--ssh "+w.server.Address)
	is(t, w.left(), w.server.Address)
	if w.signIns() != 0 {
		t.Fatal("the key was used")
	}

	// A key of the sandbox's own works there, with the real ssh.
	w.file("ws/own", string(w.key()))
	w.ok("mkdir ~/.ssh && install -m 600 own ~/.ssh/id_ed25519 && echo '" + w.server.KnownHost + "' >~/.ssh/known_hosts && " + list + " && rm -r ~/.ssh")

	w.grantNetwork(granted)
	w.ok(list)
	has(t, w.fails(list+"-missing"), "does not appear to be a git repository")

	// A key file takes the place of the usual keys. If it has a passphrase, the agent must hold it.
	locked := w.file("deploy", string(w.key()))
	testenv.Must(t, os.Chmod(locked, 0o600))
	w.grantNetwork(install.SandboxNetwork{SSHKey: locked})
	member.ok("Bash", "command", list)
	testenv.Output(t, exec.Command("ssh-keygen", "-q", "-p", "-a", "1", "-N", "a passphrase", "-f", locked))
	has(t, w.fails(list), "has a passphrase", "ssh-add")
	w.startAgent()
	w.ok(list)
}

package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// An SSHServer is OpenSSH's sshd on loopback. It lets this process's own user in with one key.
type SSHServer struct {
	// Address is 127.0.0.1:PORT.
	Address, User string
	// Key is the file of the private key that the server accepts.
	Key string
	// KnownHost is the server's line for known_hosts.
	KnownHost string
	// Log is the file of the server's log.
	Log string
}

// NewSSHServer starts a server for one test. It has keys of two types, and KnownHost names the one that Go likes less.
func NewSSHServer(t testing.TB) *SSHServer {
	t.Helper()
	const sshd = "/usr/sbin/sshd"
	if _, err := os.Stat(sshd); err != nil {
		Missing(t, "openssh-server")
	}
	if os.Geteuid() == 0 { // sshd confines its unprivileged part to this empty folder.
		Must(t, os.MkdirAll("/run/sshd", 0o755))
	}
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for name, kind := range map[string]string{"host": "ed25519", "other-host": "ecdsa", "key": "ed25519"} {
		Output(t, exec.Command(Program(t, "ssh-keygen"), "-q", "-t", kind, "-N", "", "-f", in(name)))
	}
	Must(t, os.WriteFile(in("config"), fmt.Appendf(nil, "HostKey %q\nHostKey %q\nAuthorizedKeysFile %q\n"+
		"StrictModes no\nUsePAM yes\nAuthenticationMethods publickey\nAcceptEnv GIT_PROTOCOL\nPermitUserRC no\n", in("host"), in("other-host"), in("key.pub")), 0o600))
	me, err := user.Current()
	Must(t, err)
	public, err := os.ReadFile(in("host.pub"))
	Must(t, err)
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	Must(t, err)

	// Each connection gets an sshd of its own, as under inetd, so that no daemon can outlive the test.
	var serving sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			socket, err := conn.(*net.TCPConn).File()
			if _ = conn.Close(); err != nil {
				return
			}
			server := exec.CommandContext(t.Context(), sshd, "-i", "-f", in("config"), "-E", in("log"))
			server.Stdin, server.Stdout = socket, socket
			if server.Start() == nil {
				serving.Go(func() { _ = server.Wait() })
			}
			_ = socket.Close()
		}
	})
	address := listener.Addr().String()
	return &SSHServer{address, me.Username, in("key"), "[" + strings.Replace(address, ":", "]:", 1) + " " + string(public), in("log")}
}

package npmserver

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

// A Network is a network namespace that has nothing but loopback. In it, some host names lead to a
// scripted API on port 443, so a server with a fixed https address runs unchanged.
type Network struct {
	t         testing.TB
	pid       int    // the process that holds the namespace
	authority string // the file with the API's certificate
}

// NewNetwork serves api under the given host names until the test ends.
func NewNetwork(t testing.TB, api http.Handler, hosts ...string) *Network {
	t.Helper()
	unshare := []string{"--map-root-user", "--net", "--mount"}
	if exec.Command("unshare", append(unshare, "true")...).Run() != nil {
		testenv.Missing(t, "namespaces of its own")
	}
	dir, err := os.MkdirTemp("", "api") //nolint:usetesting // the name of a test's own folder can be too long for a socket
	testenv.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	certificate := selfSigned(t, hosts)
	n := &Network{t: t, authority: filepath.Join(dir, "authority.pem")}
	testenv.Must(t, os.WriteFile(n.authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600))
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "hosts"), []byte("127.0.0.1 localhost "+strings.Join(hosts, " ")+"\n"), 0o600))

	// The API stays in this process. A socket file reaches it from inside the namespace.
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	testenv.Must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: api}, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	server.StartTLS()
	t.Cleanup(server.Close)

	// The Jira server writes to /tmp/mcp, which may be another user's.
	const script = `"$1" link set lo up; mount --bind hosts /etc/hosts; mkdir -p /tmp/mcp; mount -t tmpfs tmpfs /tmp/mcp
		exec "$2" -d -d TCP4-LISTEN:443,bind=127.0.0.1,fork,nodelay UNIX-CONNECT:socket`
	holder := exec.CommandContext(t.Context(), "unshare", append(unshare, "sh", "-ec", script, "sh", testenv.Program(t, "ip"), testenv.Program(t, "socat"))...)
	holder.Dir = dir
	log, err := holder.StderrPipe()
	testenv.Must(t, err)
	testenv.Must(t, holder.Start())
	t.Cleanup(func() { _ = holder.Wait() })
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), "listening on") {
			go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the process
			n.pid = holder.Process.Pid
			return n
		}
		fmt.Fprintln(&said, lines.Text())
	}
	t.Fatalf("the network did not start:\n%s", &said)
	return nil
}

func selfSigned(t testing.TB, hosts []string) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testenv.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "scripted API"}, DNSNames: hosts, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testenv.Must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

// Config returns the lines of halter.yaml that let a plugin reach the API, once it is granted the host.
func (n *Network) Config() string {
	return fmt.Sprintf("private_networks: [127.0.0.1/32]\nca_files: [%q]\n", n.authority)
}

// Halter returns a command that runs halter inside the network. No program is on its PATH.
func (n *Network) Halter(home string, args ...string) *exec.Cmd {
	return n.command([]string{"HALTER_HOME=" + home}, testenv.Halter(n.t), args)
}

// Node returns a command that runs a server under Node inside the network, with only these variables.
func (n *Network) Node(p Package, variables []string, args ...string) *exec.Cmd {
	env := append([]string{"NODE_EXTRA_CA_CERTS=" + n.authority}, variables...)
	return n.command(env, testenv.Program(n.t, "node"), append([]string{p.Entry}, args...))
}

// command starts a program in an empty folder. nsenter becomes that program, so the command's process is the program's own.
func (n *Network) command(env []string, program string, args []string) *exec.Cmd {
	empty := n.t.TempDir()
	enter := []string{"--target", strconv.Itoa(n.pid), "--user", "--preserve-credentials", "--net", "--mount", "--wd=" + empty, program}
	cmd := exec.CommandContext(n.t.Context(), testenv.Program(n.t, "nsenter"), append(enter, args...)...)
	cmd.Env = append([]string{"PATH=" + empty, "HOME=" + empty, "TMPDIR=" + empty}, env...)
	return cmd
}

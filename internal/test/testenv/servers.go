package testenv

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// ServersImage returns the name of an image in [Docker] that has this machine's Python, Node.js, git and Chromium.
// It makes the image if the engine lacks it.
func ServersImage(t testing.TB) string {
	t.Helper()
	const image = "localhost/halter-test-servers:1"
	const script = `docker image inspect "$0" >/dev/null || bash "$1" | docker import --change 'ENV PATH=/usr/bin' - "$0"`
	files := filepath.Join(Root(), "internal", "test", "testenv", "testdata", "servers-image.sh")
	// The lock keeps the tests of two packages from making it at the same time.
	cmd := exec.Command(Program(t, "flock"), files, "bash", "-o", "pipefail", "-c", script, image, files)
	cmd.Env = append(os.Environ(), "DOCKER_HOST="+Docker(t))
	Output(t, cmd)
	return image
}

// JoinToSocket joins each connection of a listener to a unix socket, until the test ends.
func JoinToSocket(t testing.TB, listener net.Listener, socket string) {
	t.Cleanup(func() { listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("unix", socket)
			if err != nil {
				client.Close()
				continue
			}
			go pass(server, client)
			go pass(client, server)
		}
	}()
}

package testenv

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// EmbeddedRegistry starts `halter registry serve` on loopback, empty, and returns its host:port.
func EmbeddedRegistry(t testing.TB) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Halter(t), "registry", "serve", "--dir", t.TempDir(), "--listen", "127.0.0.1:0")
	out, err := cmd.StdoutPipe()
	Must(t, err)
	Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	address, err := bufio.NewReader(out).ReadString('\n')
	Must(t, err)
	return strings.TrimSpace(address)
}

// DockerRegistry starts Debian's docker-registry on loopback, empty, and returns its host:port. It has
// no referrers API. Each of env overrides a setting, as in "REGISTRY_AUTH_HTPASSWD_PATH=FILE".
func DockerRegistry(t testing.TB, env ...string) string {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "config.yml")
	Must(t, os.WriteFile(config, fmt.Appendf(nil, `version: 0.1
log: {level: info, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}
http: {addr: "127.0.0.1:0"}
`, filepath.Join(dir, "data")), 0o600))
	cmd := exec.CommandContext(t.Context(), Program(t, "docker-registry"), "serve", config)
	cmd.Env = append([]string{"OTEL_TRACES_EXPORTER=none"}, env...)
	log, err := cmd.StderrPipe()
	Must(t, err)
	Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	listening := regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the process
			return m[1]
		}
		fmt.Fprintln(&said, lines.Text())
	}
	t.Fatalf("docker-registry did not start:\n%s", &said)
	return ""
}

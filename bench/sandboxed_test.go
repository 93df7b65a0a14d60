package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/processserver"
	"github.com/halter/halter/internal/test/testenv"
)

// The baseline is the same call to the same program, which runs on the host. The target is 1 ms more than its time.
// With a host granted, each call is also recorded before it runs.
func BenchmarkSandboxedServer(b *testing.B) {
	program, published := filepath.Join(processserver.Folder(b, processserver.Unruly(b)), "server"), processserver.Publish(b)
	onEngines(b, func(b *testing.B, on engine) {
		for _, hosts := range [][]string{nil, {"--host=api.example.com"}} {
			b.Run(fmt.Sprint("hosts=", len(hosts)), func(b *testing.B) {
				h := on.home(b, "30s")
				testenv.Output(b, h.command(append([]string{"add", "--yes", "--unsigned", published}, hosts...)...))
				ours, direct := start(b, h.command("serve")), start(b, exec.Command(program))
				defer ours.stop()
				defer direct.stop()
				echo := func(s *server, tool string) func() time.Duration {
					return func() time.Duration { return timed(func() { s.call(tool, map[string]any{"a": "hello"}) }) }
				}
				compare(b, echo(ours, "unruly-echo"), echo(direct, "echo"))
			})
		}
	}, "docker", "bwrap")
}

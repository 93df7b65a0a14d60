package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/testenv"
)

// extism returns the baseline of this file, which is the runtime that hyper-mcp is built on, with its cache of compiled code.
func extism(b *testing.B, modules ...string) *exec.Cmd {
	folder := filepath.Join(testenv.Root(), ".cache/clients/python/extism")
	if _, err := os.Stat(folder); err != nil {
		testenv.Missing(b, "the packages of `scripts/clients bench`")
	}
	cmd := exec.Command(filepath.Join(folder, "bin/python"), append([]string{"testdata/extism_server.py"}, modules...)...)
	cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+filepath.Join(testenv.Root(), ".cache"))
	return cmd
}

// rustPlugins returns a home with n different modules of testdata/zones, and their files.
func rustPlugins(b *testing.B, n int) (h home, files []string) {
	h, project := newHome(b, ""), b.TempDir()
	testenv.Must(b, os.CopyFS(project, os.DirFS("testdata/zones")))
	target := filepath.Join(testenv.Root(), ".cache/zones")
	testenv.Output(b, exec.Command(testenv.Program(b, "cargo"), "build", "--release", "--target=wasm32-unknown-unknown",
		"--manifest-path", filepath.Join(project, "Cargo.toml"), "--target-dir", target))
	module, err := os.ReadFile(filepath.Join(target, "wasm32-unknown-unknown/release/zones.wasm"))
	testenv.Must(b, err)
	for i := range n {
		own := bytes.Replace(module, []byte("copy 0000"), fmt.Appendf(nil, "copy %04d", i+1), 1)
		if bytes.Equal(own, module) {
			b.Fatal("the module does not have its number")
		}
		files = append(files, filepath.Join(project, fmt.Sprintf("zones%d.wasm", i)))
		testenv.Must(b, os.WriteFile(files[i], own, 0o600))
		testenv.Output(b, h.command("add", files[i]))
	}
	return h, files
}

func (s *server) convertTime(plugin int) {
	got := s.call(fmt.Sprintf("zones%d-convert", plugin), map[string]any{"time": "Tue, 1 Jul 2003 10:52:37 +0200", "zone": "Asia/Tokyo"})
	if !strings.Contains(got, "2003-07-01T17:52:37") {
		s.b.Fatal(got)
	}
}

// BenchmarkFirstCalls starts a server with 20 Rust plugins, lists them, and calls each once. The baseline's time leaves out the
// start of Python. The target is its time and its memory.
func BenchmarkFirstCalls(b *testing.B) {
	h, files := rustPlugins(b, 20)
	var ours, theirs []float64
	once := func(cmd *exec.Cmd, sizes *[]float64) time.Duration {
		began := time.Now()
		s := start(b, cmd)
		defer s.stop()
		s.request("tools/list", "{}")
		for i := range files {
			s.convertTime(i)
		}
		ended := time.Now()
		if *sizes = append(*sizes, statusMiB(b, cmd, "VmRSS")); sizes == &theirs {
			began = time.Unix(0, gjson.Get(s.request("began", "{}"), "result.began").Int())
		}
		return ended.Sub(began)
	}
	compare(b,
		func() time.Duration { return once(h.command("serve"), &ours) },
		func() time.Duration { return once(extism(b, files...), &theirs) })
	b.ReportMetric(median(ours), "MiB")
	b.ReportMetric(median(theirs), "baseline-MiB")
	b.ReportMetric(median(ours)/median(theirs), "x-baseline-MiB")
}

// BenchmarkRustCall is a small call of a Rust plugin. The baseline does nothing but pass the call on.
func BenchmarkRustCall(b *testing.B) {
	h, files := rustPlugins(b, 1)
	halter, baseline := start(b, h.command("serve")), start(b, extism(b, files...))
	defer halter.stop()
	defer baseline.stop()
	ours, theirs := mcpTurns(b, 200, func() error { halter.convertTime(0); return nil }, func() error { baseline.convertTime(0); return nil })
	b.ReportMetric(ours*1e6, "µs/call")
	b.ReportMetric(ours/theirs, "x-baseline")
}

// BenchmarkJQ is a long computation in a Go plugin. The target is 1.5 times the time of the same module on the baseline.
func BenchmarkJQ(b *testing.B) {
	h, file := newHome(b, ""), filepath.Join(b.TempDir(), "jq.wasm")
	testenv.Must(b, os.WriteFile(file, testenv.GoPlugin(b, "../plugins/std/jq"), 0o600))
	testenv.Output(b, h.command("add", "std/jq", "--yes"))
	var runs []func() time.Duration
	for _, cmd := range []*exec.Cmd{h.command("serve"), extism(b, file)} {
		s := start(b, cmd)
		defer s.stop()
		runs = append(runs, func() time.Duration {
			return timed(func() {
				if got := s.call("jq-query", map[string]any{"filter": "[range(100000) | . * 2 | tostring] | map(length) | add"}); !strings.Contains(got, "544445") {
					b.Fatal(got)
				}
			})
		})
	}
	compare(b, runs[0], runs[1])
}

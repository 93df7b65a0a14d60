package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// withPlugins returns a home with n different packages. Each has the module of std/time and a listing of the same size,
// with five tools in 8 KB. Every description differs, so no two packages have a digest or a schema in common.
func withPlugins(b *testing.B, n int) home {
	h := newHome(b, "")
	testenv.Output(b, h.command("add", "std/time"))
	lockFile := filepath.Join(h.dir, "halter.lock")
	data, err := os.ReadFile(lockFile)
	testenv.Must(b, err)
	lock, err := plugins.ParseLock(lockFile, data)
	testenv.Must(b, err)
	store, original := registry.OpenStore(filepath.Join(h.dir, "store")), lock.Plugins["time"]
	manifest, err := store.Blob(original.Digest)
	testenv.Must(b, err)
	metadata, err := store.Blob(original.Metadata)
	testenv.Must(b, err)
	stage, err := store.Stage()
	testenv.Must(b, err)
	config := []byte("plugins:\n  time:\n    source: std/time\n")
	for i := 1; i < n; i++ {
		// The number replaces as many letters, so the size in the manifest stays right.
		locked := original
		locked.Metadata, err = stage.Put(startOfDescription.ReplaceAll(metadata, fmt.Appendf(nil, `"description":"%04d`, i)))
		testenv.Must(b, err)
		locked.Digest, err = stage.Put(bytes.ReplaceAll(manifest, []byte(original.Metadata), []byte(locked.Metadata)))
		testenv.Must(b, err)
		lock.Plugins[fmt.Sprint("time", i)] = locked
		config = fmt.Appendf(config, "  time%d:\n    source: std/time\n    grants:\n      hosts: [api.example.com]\n", i)
	}
	testenv.Must(b, stage.Commit())
	data, err = lock.Marshal()
	testenv.Must(b, err)
	testenv.Must(b, os.WriteFile(lockFile, data, 0o600))
	testenv.Must(b, os.WriteFile(filepath.Join(h.dir, "halter.yaml"), config, 0o600))
	testenv.Output(b, h.command("call", fmt.Sprintf("time%d-now", n-1))) // The copies are packages that run.
	return h
}

var startOfDescription = regexp.MustCompile(`"description":"....`)

// firstList times a server from its start to the last page of its tools, and notes its peak memory.
func firstList(b *testing.B, cmd *exec.Cmd, atLeast int, peaks *[]float64) time.Duration {
	var s *server
	var pages []string
	took := timed(func() {
		s = start(b, cmd)
		for params := "{}"; params != ""; {
			pages = append(pages, s.request("tools/list", params))
			params = ""
			if _, rest, more := strings.Cut(pages[len(pages)-1], `"nextCursor":"`); more {
				params = fmt.Sprintf(`{"cursor":%q}`, rest[:strings.IndexByte(rest, '"')])
			}
		}
	})
	defer s.stop()
	for _, page := range pages {
		var listed struct{ Result struct{ Tools []struct{} } }
		testenv.Must(b, json.Unmarshal([]byte(page), &listed))
		atLeast -= len(listed.Result.Tools)
	}
	if atLeast > 0 {
		b.Fatalf("%d tools are missing", atLeast)
	}
	*peaks = append(*peaks, statusMiB(b, cmd, "VmHWM"))
	return took
}

// The target is a quarter of Node's time, and less memory.
func BenchmarkStartWith50Plugins(b *testing.B) { startAgainstNode(b, 50) }

// The target is Node's time.
func BenchmarkStartWith1000Plugins(b *testing.B) { startAgainstNode(b, 1000) }

// startAgainstNode compares the start with n plugins to that of one server on Node, server-everything.
func startAgainstNode(b *testing.B, n int) {
	everything := filepath.Join(testenv.Root(), ".cache/clients/node/node_modules/@modelcontextprotocol/server-everything/dist/index.js")
	if _, err := os.Stat(everything); err != nil {
		testenv.Missing(b, "the packages of scripts/clients")
	}
	h, node := withPlugins(b, n), testenv.Program(b, "node")
	var ours, theirs []float64
	compare(b,
		func() time.Duration { return firstList(b, h.command("serve"), 5*n, &ours) },
		func() time.Duration { return firstList(b, exec.Command(node, everything, "stdio"), 5, &theirs) })
	b.ReportMetric(median(ours), "MiB")
	b.ReportMetric(median(theirs), "baseline-MiB")
}

// The baseline is 50 plugins. The target is 12 times its time.
func BenchmarkStartWith500Plugins(b *testing.B) {
	many, few := withPlugins(b, 500), withPlugins(b, 50)
	var peaks []float64
	compare(b,
		func() time.Duration { return firstList(b, many.command("serve"), 500, &peaks) },
		func() time.Duration { return firstList(b, few.command("serve"), 50, new([]float64)) })
	b.ReportMetric(median(peaks), "MiB")
}

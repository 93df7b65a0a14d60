package bench

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/halter/halter/internal/test/testenv"
)

// remoteServer starts the bare server of one echo tool on loopback.
func remoteServer(b *testing.B) *url.URL {
	binary := filepath.Join(b.TempDir(), "bare")
	testenv.Output(b, exec.Command("go", "build", "-o", binary, "./testdata/bare"))
	cmd := exec.Command(binary, "http")
	stderr, err := cmd.StderrPipe()
	testenv.Must(b, err)
	mcpStart(b, cmd)
	var address string
	_, err = fmt.Fscanf(stderr, "serving MCP at %s\n", &address)
	testenv.Must(b, err)
	parsed, err := url.Parse(address)
	testenv.Must(b, err)
	return parsed
}

// BenchmarkRemoteCall compares a warm call through `halter serve` with the same client's call of the server itself.
// The target is at most 1,000 µs more. halter puts a stored key in each request.
func BenchmarkRemoteCall(b *testing.B) {
	address, h := remoteServer(b), newHome(b, "plugins: {echo: {source: 'remote:http://localhost/', prefix: ''}}\n")
	set := h.command("secret", "set", "KEY", "--host", address.Host)
	set.Stdin = strings.NewReader("a-key-for-the-benchmark")
	testenv.Output(b, set)
	testenv.Output(b, h.command("update", "echo", "--to", "remote:"+address.String(), "--host", address.Host, "--secret", "KEY", "--yes"))
	for _, version := range mcpVersions {
		b.Run(version, func(b *testing.B) {
			out, in := mcpPipes(b, h.command("serve"))
			direct, err := transport.NewStreamableHTTP(address.String())
			testenv.Must(b, err)
			ours, theirs := mcpTurns(b, 100, mcpCaller(b, transport.NewIO(out, in, nil), version), mcpCaller(b, direct, version))
			b.ReportMetric(ours*1e6, "µs/call")
			b.ReportMetric(theirs*1e6, "direct-µs/call")
			b.ReportMetric((ours-theirs)*1e6, "added-µs")
			b.ReportMetric(ours/theirs, "x-direct")
		})
	}
}

// The baseline is 30 Wasm plugins. The target is the same time, and any request to a server fails it.
func BenchmarkStartWith30RemoteServers(b *testing.B) {
	var requests atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: remoteServer(b).Host})
	proxy.ErrorLog = log.New(io.Discard, "", 0) // It would report each stream that halter closes.
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		testenv.Forward(proxy, w, r)
	}))
	defer counter.Close()
	remote, wasm := newHome(b, ""), newHome(b, "")
	for i := range 30 {
		name := fmt.Sprint("echo", i)
		testenv.Output(b, remote.command("add", "remote:"+counter.URL+"/mcp", "--as", name, "--host", counter.Listener.Addr().String(), "--yes"))
		testenv.Output(b, wasm.command("add", "testdata/mcpecho", "--as", name, "--yes"))
	}
	requests.Store(0)
	var peaks []float64
	compare(b,
		func() time.Duration { return firstList(b, remote.command("serve"), 30, &peaks) },
		func() time.Duration { return firstList(b, wasm.command("serve"), 30, &peaks) })
	if requests.Load() > 0 {
		b.Fatalf("listing sent the servers %d requests", requests.Load())
	}
}

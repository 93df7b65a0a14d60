package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

func githubDocument(b *testing.B) string {
	name := filepath.Join(testenv.Root(), ".cache/clients/github/api.github.com.json")
	if _, err := os.Stat(name); err != nil {
		testenv.Missing(b, "the packages of scripts/clients")
	}
	return name
}

// Each round has an empty home. The baseline is jq reading the same file. The target is 15 s and 1 GiB.
func BenchmarkAddGitHubsDocument(b *testing.B) {
	document, jq := githubDocument(b), testenv.Program(b, "jq")
	var peaks []float64
	compare(b, func() time.Duration {
		cmd := newHome(b, "").command("add", "openapi:"+document, "--yes")
		took := timed(func() { testenv.Output(b, cmd) })
		peaks = append(peaks, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024)
		return took
	}, func() time.Duration { return timed(func() { testenv.Output(b, exec.Command(jq, "empty", document)) }) })
	b.ReportMetric(median(peaks), "MiB")
}

// The tools are GitHub's, under nine names. The baseline has them once. The target is 20 ms, and a listing of 2,500 tokens.
func BenchmarkSearchAmong10000Tools(b *testing.B) {
	one := newHome(b, "")
	testenv.Output(b, one.command("add", "openapi:"+githubDocument(b), "--yes"))
	few := start(b, one.command("serve", "--tools", "search"))
	defer few.stop()
	all := newHome(b, "")
	for i := range 9 {
		testenv.Output(b, all.command("add", "openapi:"+githubDocument(b), "--yes", "--as", fmt.Sprint("github", i)))
	}
	many := start(b, all.command("serve", "--tools", "search"))
	defer many.stop()
	search := func(s *server) time.Duration {
		return timed(func() {
			if found := s.request("tools/call", `{"name":"FindTools","arguments":{"query":"create a comment on a pull request in a repository"}}`); !strings.Contains(found, "comment") {
				b.Fatalf("the search gave %.300s", found)
			}
		})
	}
	first := search(many)
	compare(b, func() time.Duration { return search(many) }, func() time.Duration { return search(few) })
	b.ReportMetric(first.Seconds()*1000, "first-ms")
	b.ReportMetric(tokensIn(b, many.request("tools/list", "{}")), "listing-tokens")
}

// tokensIn counts with OpenAI's encoding o200k_base.
func tokensIn(b *testing.B, text string) (n float64) {
	dir := b.TempDir()
	testenv.Output(b, exec.Command(testenv.Program(b, "npm"), "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "js-tiktoken@1.0.21"))
	cmd := exec.Command(testenv.Program(b, "node"), "-p", `require("js-tiktoken").getEncoding("o200k_base").encode(fs.readFileSync(0, "utf8")).length`)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(text)
	_, err := fmt.Sscan(testenv.Output(b, cmd), &n)
	testenv.Must(b, err)
	return n
}

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A usage is how much a server holds of each thing that can leak.
type usage map[string]int

func (r *replica) usage(containers func() []string) usage {
	_, metrics := scrape(r.home.t, r.metrics)
	return usage{
		"resident MiB": int(metrics["process_resident_memory_bytes"]) >> 20,
		"goroutines":   int(metrics["go_goroutines"]),
		"descriptors":  int(metrics["process_open_fds"]),
		"processes":    descendants(fmt.Sprint(r.cmd.Process.Pid)),
		"containers":   len(containers()),
	}
}

// descendants counts the processes under one, including those that have ended and were never waited for.
func descendants(pid string) (n int) {
	threads, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, thread := range threads {
		children, _ := os.ReadFile(thread) // The thread may have ended.
		for child := range strings.FieldsSeq(string(children)) {
			n += 1 + descendants(child)
		}
	}
	return n
}

// keptAtRest is what a server may keep beyond what it began with. Docker's client keeps up to six idle connections, with
// two goroutines each, and the memories of each of the four users take four descriptors. A scrape varies by a few goroutines.
var keptAtRest = usage{"goroutines": 6*2 + 4, "descriptors": 6 + 4*4, "processes": 0, "containers": 0}

// awaitRest waits until a server without work has given back what it took for the work.
func (r *replica) awaitRest(token string, before usage, containers func() []string) usage {
	for deadline := time.Now().Add(mcpPatience); ; time.Sleep(250 * time.Millisecond) {
		r.call(token, "probe-hold", `{"ms":0}`) // A call makes the server read its config again.
		http.DefaultClient.CloseIdleConnections()
		now, rests := r.usage(containers), true
		for what, kept := range keptAtRest {
			rests = rests && now[what] <= before[what]+kept
		}
		if rests {
			return now
		} else if time.Now().After(deadline) {
			r.home.t.Errorf("without work the server holds %v, and it began with %v", now, before)
			return now
		}
	}
}

// byQuarter returns the median of a figure in each quarter of the samples.
func byQuarter(samples []usage, what string) (medians []int) {
	for part := range slices.Chunk(samples, (len(samples)+3)/4) {
		var figures []int
		for _, sample := range part {
			figures = append(figures, sample[what])
		}
		slices.Sort(figures)
		medians = append(medians, figures[len(figures)/2])
	}
	return medians
}

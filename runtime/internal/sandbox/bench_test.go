package sandbox

import (
	"io"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/halter/halter/internal/testenv"
)

// compare runs a subject and its baseline in turns, and reports their medians and the ratio of those.
func compare(b *testing.B, subject, baseline func() time.Duration) {
	subject()
	baseline()
	var ours, theirs []time.Duration
	for b.Loop() {
		ours, theirs = append(ours, subject()), append(theirs, baseline())
	}
	median := func(all []time.Duration) float64 { return float64(slices.Sorted(slices.Values(all))[len(all)/2]) }
	b.ReportMetric(median(ours), "ns/op")
	b.ReportMetric(median(theirs), "baseline-ns/op")
	b.ReportMetric(median(ours)/median(theirs), "x-baseline")
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func benchmarkOn(b *testing.B, some []target, measure func(b *testing.B, r *rig)) {
	for _, on := range some {
		b.Run(on.name, func(b *testing.B) { measure(b, newRig(b, on)) })
	}
}

func (r *rig) timeTrue() time.Duration { return timed(func() { r.ok("true") }) }

// The baseline is a local `bash -c true`.
func BenchmarkWarmCommand(b *testing.B) {
	bash := testenv.Program(b, "bash")
	benchmarkOn(b, targets, func(b *testing.B, r *rig) {
		compare(b, r.timeTrue, func() time.Duration {
			local := exec.Command(bash, "-c", "true")
			local.Env = []string{"PATH=/usr/bin:/bin", "HOME=/", "SHELL=" + bash} // with these it looks no user up
			return timed(func() { testenv.Must(b, local.Run()) })
		})
	})
}

// The baseline is the engine's unpause and exec, through its API.
func BenchmarkResume(b *testing.B) {
	benchmarkOn(b, []target{onDocker, onPodman, onGvisor}, func(b *testing.B, r *rig) {
		api, ctx := r.api(), b.Context()
		plain := r.pool().Sandbox(r.spec)
		r.begin(plain, "true")()
		name := "halter-" + plain.current.id
		r.spec.SuspendAfter = time.Millisecond
		r.ok("sleep 900 >/dev/null 2>&1 &")

		compare(b, func() time.Duration {
			eventually(b, "it is suspended", func() bool { info, _ := r.pool().readRecord(r.sandbox().current.id); return info.State == Suspended })
			time.Sleep(20 * time.Millisecond)
			return r.timeTrue()
		}, func() time.Duration {
			_, err := api.ContainerPause(ctx, name, client.ContainerPauseOptions{})
			testenv.Must(b, err)
			time.Sleep(50 * time.Millisecond) // Docker may else note the pause after the unpause
			return timed(func() {
				_, err := api.ContainerUnpause(ctx, name, client.ContainerUnpauseOptions{})
				testenv.Must(b, err)
				created, err := api.ExecCreate(ctx, name, client.ExecCreateOptions{Cmd: []string{"true"}, AttachStdout: true})
				testenv.Must(b, err)
				attached, err := api.ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
				testenv.Must(b, err)
				defer attached.Close()
				_, _ = io.Copy(io.Discard, attached.Reader)
			})
		})
	})
}

// Each turn has a new pool, which has yet to find the engine. The baseline is `docker run`, on the
// same engine and runtime, and on Docker for bubblewrap.
func BenchmarkFirstCommand(b *testing.B) {
	docker := testenv.Program(b, "docker")
	benchmarkOn(b, targets, func(b *testing.B, r *rig) {
		address := r.address()
		if r.target == onBwrap {
			address = testenv.Docker(b)
		}
		compare(b, func() time.Duration {
			r.thePool, r.theSandbox = nil, nil
			defer r.pool().Close()
			return r.timeTrue()
		}, func() time.Duration {
			run := exec.Command(docker, "--host", address, "run", "--pull=never", "--runtime="+r.runtime, "--rm", "--network=none", testenv.Image, "true")
			run.Env = []string{"HOME=" + r.options.Dir}
			return timed(func() { testenv.Output(b, run) })
		})
	})
}

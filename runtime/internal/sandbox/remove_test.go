package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/halter/halter/internal/test/testenv"
)

type hostProcess struct{ pid, parent int }

// hostProcesses returns those with an argument that holds the word.
func hostProcesses(word string) (found []hostProcess) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if line, _ := os.ReadFile(dir + "/cmdline"); strings.Contains(string(line), word) {
			status, _ := os.ReadFile(dir + "/status")
			_, rest, _ := strings.Cut(string(status), "PPid:")
			var p hostProcess
			p.pid, _ = strconv.Atoi(filepath.Base(dir))
			_, _ = fmt.Sscan(rest, &p.parent)
			found = append(found, p)
		}
	}
	return found
}

// A doomed describes the harness that a test starts in order to kill it.
type doomed struct {
	Dir, Shim, Word  string
	Env              map[string]string
	Engine, Runtime  string
	Image, Workspace string
	Volume           *Volume
}

const doomedVariable = "HALTER_TEST_DOOMED"

func TestMain(m *testing.M) {
	if text := os.Getenv(doomedVariable); text != "" {
		var d doomed
		if err := json.Unmarshal([]byte(text), &d); err != nil {
			panic(err)
		}
		d.run()
		return
	}
	m.Run()
}

// run starts 50 commands, cancels half of them, and prints the state of the sandbox's processes.
func (d doomed) run() {
	s := NewPool(Options{
		Dir: d.Dir, Shim: func(string) ([]byte, error) { return os.ReadFile(d.Shim) },
		getenv: func(name string) string { return d.Env[name] }, Offline: func() bool { return true },
	}).Sandbox(Spec{Engine: d.Engine, Runtime: d.Runtime, Image: d.Image, Workspace: d.Workspace, Volume: d.Volume})
	bash := func(ctx context.Context, command string) string {
		result, err := new(Shell).Bash(ctx, s, arguments(command, "timeout", 600_000), nil)
		if err != nil && !errors.Is(err, context.Canceled) {
			panic(err)
		}
		return result.Text
	}
	half, cancel := context.WithCancel(context.Background())
	var cancelled sync.WaitGroup
	for i := range 25 {
		command := "(exec -a " + d.Word + " sleep 900) & : > /tmp/begun.%s%d; wait"
		go bash(context.Background(), fmt.Sprintf(command, "kept", i))
		cancelled.Go(func() { bash(half, fmt.Sprintf(command, "cancelled", i)) })
	}
	bash(context.Background(), "until set -- /tmp/begun.*; [ $# = 50 ]; do sleep 0.1; done")
	cancel()
	cancelled.Wait()
	fmt.Println(bash(context.Background(), `for try in {1..300}; do
		sleeping=0 zombies=0
		for p in /proc/[0-9]*; do
			read -r _ name state _ < $p/stat || continue
			if [ $state = Z ]; then let zombies++; elif [ $name = '(sleep)' ]; then let sleeping++; fi
		done 2>/dev/null
		[ $sleeping,$zombies = 25,0 ] && break; sleep 0.1
	done; echo $sleeping sleeping, $zombies zombies`))
	os.Stdout.Close()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// startDoomed starts a harness in a process of its own, whose commands have word in their names.
func (r *rig) startDoomed(word string) (*exec.Cmd, io.Reader) {
	d := doomed{
		Dir: r.options.Dir, Shim: r.shimFile(r.TempDir()), Word: word, Env: r.env,
		Engine: r.engine, Runtime: r.runtime, Image: r.spec.Image, Workspace: r.spec.Workspace, Volume: r.spec.Volume,
	}
	text, err := json.Marshal(d)
	testenv.Must(r, err)
	self, err := os.Executable()
	testenv.Must(r, err)
	harness := exec.CommandContext(r.Context(), self)
	harness.Env, harness.Stderr = append(os.Environ(), doomedVariable+"="+string(text)), os.Stderr
	_, err = harness.StdinPipe()
	testenv.Must(r, err)
	stdout, err := harness.StdoutPipe()
	testenv.Must(r, err)
	testenv.Must(r, harness.Start())
	return harness, stdout
}

func TestNothingOutlivesAKilledHarness(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		word := "sleeper-" + rand.Text()
		harness, stdout := r.startDoomed(word)
		if said, _ := io.ReadAll(stdout); string(said) != "25 sleeping, 0 zombies\n" {
			t.Errorf("after half were cancelled: %s", said)
		}
		// The host does not see the processes in gVisor.
		if r.target != onGvisor && len(hostProcesses(word)) < 25 {
			t.Error("the host does not see the commands")
		}
		if all := r.list(); len(all) != 1 || all[0].State != stateRunning || all[0].PID != harness.Process.Pid {
			t.Errorf("List gives %+v", all)
		}

		testenv.Must(t, harness.Process.Kill())
		_ = harness.Wait()
		eventually(t, "its processes and containers are gone, with no sweep", func() bool {
			return len(hostProcesses(word)) == 0 && r.containers() == 0
		})
		r.awaitState(stateOrphaned)
		if n, err := r.pool().sweep(t.Context()); n != 1 || err != nil || len(r.list()) != 0 {
			t.Errorf("Sweep removed %d and left %+v: %v", n, r.list(), err)
		}
		if r.target == onKube {
			cluster, err := r.pool().cluster(r.spec.Volume.Namespace)
			testenv.Must(t, err)
			eventually(t, "the volume's own pod is swept", func() bool { return cluster.Sweep(t.Context()) == nil && len(r.pods("", "")) == 0 })
		}
	})
}

func TestASweepEndsABubblewrapWhoseHarnessDiedDuringItsStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, onBwrap)
	r.ok("touch /tmp/same")

	// This bubblewrap names its child in a file, so the harness goes on waiting for that name.
	wrapper := filepath.Join(t.TempDir(), "bwrap")
	script := fmt.Sprintf("#!/bin/sh\ncase $* in *--info-fd*) exec 7>&3 3>\"$0.info\"; esac\nexec %q \"$@\"\n", testenv.Bwrap(t))
	testenv.Must(t, os.WriteFile(wrapper+".text", []byte(script), 0o600))
	testenv.Output(t, exec.Command("install", wrapper+".text", wrapper)) // A parallel test's fork could keep a file of ours busy.
	other := &rig{TB: t, target: r.target, env: map[string]string{"HALTER_BWRAP": wrapper}, options: r.options, spec: r.spec}
	harness, _ := other.startDoomed("unused")
	eventually(t, "bubblewrap has made its child", func() bool {
		info, _ := os.ReadFile(wrapper + ".info")
		return strings.Contains(string(info), "child-pid")
	})
	record := r.pool().recordDir(r.list()[1].ID)
	if len(hostProcesses(record)) == 0 {
		t.Fatal("the host does not see bubblewrap")
	}
	testenv.Must(t, harness.Process.Kill())
	_ = harness.Wait()

	_, err := r.pool().sweep(t.Context())
	testenv.Must(t, err)
	eventually(t, "its bubblewrap is gone", func() bool { return len(hostProcesses(record)) == 0 })
	r.ok("test -e /tmp/same")
}

func TestFirstStartSweepsContainersThatWereNeverStarted(t *testing.T) {
	onEach(t, []target{onDocker, onPodman}, func(t *testing.T, r *rig) {
		api := r.api()
		create := func(pool string) (id string) {
			id = strings.ToLower(rand.Text())
			_, err := api.ContainerCreate(t.Context(), client.ContainerCreateOptions{
				Name: "halter-" + id, HostConfig: &container.HostConfig{NetworkMode: "none"},
				Config: &container.Config{Image: testenv.Image, Cmd: []string{"true"}, Labels: map[string]string{"halter.sandbox": id, "halter.pool": pool}},
			})
			testenv.Must(t, err)
			t.Cleanup(func() {
				_, _ = api.ContainerRemove(context.WithoutCancel(t.Context()), "halter-"+id, client.ContainerRemoveOptions{})
			})
			return id
		}
		exists := func(id string) bool {
			_, err := api.ContainerInspect(t.Context(), "halter-"+id, client.ContainerInspectOptions{})
			return err == nil
		}
		ours, another := create(r.pool().id()), create("a harness that is about to start it")
		r.ok("true")
		eventually(t, "the leftover is gone", func() bool { return !exists(ours) })
		if _, err := r.pool().sweep(t.Context()); err != nil || !exists(another) || len(r.list()) != 1 {
			t.Errorf("the sweep took too much: %v", err)
		}
	})
}

func TestSweepCopesWithDamagedRecords(t *testing.T) {
	p := NewPool(Options{Dir: t.TempDir()})
	defer p.Close()
	for name, text := range map[string]string{
		"cut/" + infoFile: `{"vers`, "cut/" + lockFile: "",
		"newer/" + infoFile: `{"version":2}`, "newer/" + lockFile: "",
		"unlocked/" + infoFile: `{"version":1}`,
		"beginning/draft":      "", "abandoned/draft": "",
	} {
		testenv.Must(t, os.MkdirAll(filepath.Dir(p.recordDir(name)), 0o700))
		testenv.Must(t, os.WriteFile(p.recordDir(name), []byte(text), 0o600))
	}
	for _, name := range []string{"abandoned", "unlocked"} {
		testenv.Must(t, os.Chtimes(p.recordDir(name), time.Time{}, time.Now().Add(-time.Hour)))
	}
	_, err := p.sweep(t.Context())
	refused(t, err, "of a newer halter")
	left, _ := filepath.Glob(p.recordDir("*"))
	if !slices.Equal(left, []string{p.recordDir("beginning"), p.recordDir("newer")}) {
		t.Errorf("left %q", left)
	}
}

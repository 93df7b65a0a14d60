package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/halter/halter/internal/message/hint"
)

const (
	pingTimeout   = 5 * time.Second
	answerTimeout = 30 * time.Second
	removeTimeout = 15 * time.Second
)

// Labels of a sandbox's container.
const (
	idLabel   = "halter.sandbox"
	poolLabel = "halter.pool"
)

// A Daemon is Docker, or Podman's service, which speaks the same API.
type Daemon struct {
	api      *client.Client
	facts    Facts
	rootless bool
	// userIsRoot is set if containers see the files of the user as those of root, although the engine is not rootless.
	userIsRoot bool
	runtimes   []string
}

// Connect connects to the engine at a local address. It may store a small file in the cache folder.
func Connect(ctx context.Context, address, cache string) (*Daemon, error) {
	// A remote engine would mount its own machine's folders in place of this one's.
	if !strings.HasPrefix(address, "unix://") && !strings.HasPrefix(address, "npipe://") {
		return nil, errors.New("it is not a local socket, so it cannot mount this machine's folders")
	}
	if path, ok := strings.CutPrefix(address, "unix://"); ok {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New("there is no such socket")
		}
	}
	var podman atomic.Pointer[string] // Podman's version, if the engine is Podman
	// The client's own spans and metrics would contain URLs, and each span would begin a new trace.
	untraced := client.WithTraceOptions(otelhttp.WithFilter(func(*http.Request) bool { return false }))
	api, err := client.New(client.WithHost(address), untraced, client.WithHTTPResponseHook(func(r *http.Response) {
		if version := r.Header.Get("Libpod-Api-Version"); version != "" {
			podman.Store(&version)
		}
	}))
	if err != nil {
		return nil, err
	}
	d := &Daemon{api: api, facts: Facts{Name: Docker, Address: address}}
	if err = d.Ping(ctx); err == nil && podman.Load() != nil {
		d.facts.Name = Podman
		err = d.describePodman(ctx, *podman.Load(), cache)
	} else if err == nil {
		err = d.describe(ctx)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Ping returns an error unless the engine answers at once.
func (d *Daemon) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := d.api.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it did not answer in %v", pingTimeout)
	}
	return err
}

// Facts describes the engine.
func (d *Daemon) Facts() Facts { return d.facts }

// Close closes idle connections to the engine.
func (d *Daemon) Close() { _ = d.api.Close() }

// CheckRuntime returns an error unless the engine will use the named runtime, or name is "".
func (d *Daemon) CheckRuntime(name string) error {
	switch {
	case name == "":
		return nil
	case d.facts.Name == Podman:
		return hint.With(fmt.Errorf("the Podman service cannot choose the runtime %q for one container", name),
			"use engine: docker, or take runtime out of the profile and set it in Podman's containers.conf")
	case !slices.Contains(d.runtimes, name):
		return hint.With(fmt.Errorf("the Docker engine has no runtime %q, only %s", name, strings.Join(d.runtimes, ", ")),
			"install it and add it under runtimes in Docker's daemon.json")
	}
	return nil
}

// Remove removes the sandbox's container, if there is one, and waits until it is gone.
func (d *Daemon) Remove(ctx context.Context, id string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, removeTimeout)
	defer cancel()
	_ = Poll(ctx, 10*time.Millisecond, func() (bool, error) {
		_, err = d.api.ContainerRemove(ctx, containerName(id), client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		// Both errors mean that the removal is already under way. Podman reports that as an internal error.
		return !errdefs.IsConflict(err) && !errdefs.IsInternal(err), nil
	})
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// A Container is a sandbox as its engine lists it.
type Container struct {
	ID, Pool string
	Created  time.Time
	Running  bool
}

// Containers lists the sandboxes of every harness that uses the engine.
func (d *Daemon) Containers(ctx context.Context) ([]Container, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	list, err := d.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", idLabel)})
	var all []Container
	for _, c := range list.Items {
		running := c.State == container.StateRunning || c.State == container.StatePaused
		all = append(all, Container{c.Labels[idLabel], c.Labels[poolLabel], time.Unix(c.Created, 0), running})
	}
	return all, err
}

func containerName(id string) string { return "halter-" + id }

func (d *Daemon) describe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	result, err := d.api.Info(ctx, client.InfoOptions{})
	if err != nil {
		return err
	}
	info := result.Info
	if info.OSType != "linux" {
		return fmt.Errorf("it runs %s containers, not Linux ones", info.OSType)
	}
	d.facts.Version = info.ServerVersion
	d.facts.Arch = cmp.Or(goarchOf[info.Architecture], info.Architecture)
	d.rootless = slices.Contains(info.SecurityOptions, "name=rootless")
	// Docker Desktop for Linux maps the user to root. Docker Desktop for Windows, which also answers in WSL, does not.
	d.facts.Desktop = info.OperatingSystem == "Docker Desktop"
	d.userIsRoot = d.facts.Desktop && runtime.GOOS == "linux" && !strings.Contains(strings.ToLower(info.KernelVersion), "microsoft")
	if cgroups := !d.rootless || info.CgroupVersion == "2" && info.CgroupDriver == "systemd"; cgroups {
		d.facts.Memory, d.facts.CPUs, d.facts.Processes = info.MemoryLimit, info.CPUCfsQuota, info.PidsLimit
	}
	d.runtimes = slices.Sorted(maps.Keys(info.Runtimes))
	return nil
}

// describePodman caches Podman's description in a folder, because asking for it takes as long as starting a container.
// The cached copy is used until Podman's version or socket changes.
func (d *Daemon) describePodman(ctx context.Context, version, cache string) error {
	socket, err := os.Stat(strings.TrimPrefix(d.facts.Address, "unix://"))
	if err != nil {
		return d.describe(ctx)
	}
	type kept struct {
		Stamp    string
		Facts    Facts
		Rootless bool
	}
	// The stamp covers the description too, so that damage to the file cannot turn off a limit.
	stamp := func(facts Facts, rootless bool) string {
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, version, socket.ModTime().UnixNano(), facts, rootless)))
	}
	path := filepath.Join(cache, fmt.Sprintf("podman-%.8x.json", sha256.Sum256([]byte(d.facts.Address))))
	var known kept
	if data, _ := os.ReadFile(path); json.Unmarshal(data, &known) == nil && known.Stamp == stamp(known.Facts, known.Rootless) {
		d.facts, d.rootless = known.Facts, known.Rootless
		return nil
	}
	if err := d.describe(ctx); err != nil {
		return err
	}
	// A file that is missing or damaged only means asking again.
	if data, err := json.Marshal(kept{stamp(d.facts, d.rootless), d.facts, d.rootless}); err == nil && os.MkdirAll(cache, 0o700) == nil {
		_ = os.WriteFile(path, data, 0o600)
	}
	return nil
}

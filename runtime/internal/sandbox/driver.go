package sandbox

import (
	"context"
	"fmt"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
)

// A driver connects the pool to one engine. To add an engine, write a file like driver_bwrap.go, and
// add a row to the table of engines in package config.
type driver struct {
	// choose finds the engine on this machine. It is nil if sandboxes start through a volume pod.
	choose func(*Pool, context.Context, Spec) (choice, error)
	// remove ends a listed sandbox, which may belong to another process.
	remove func(*Pool, context.Context, Info) error
}

// drivers holds the driver of each engine by name. Each driver's file adds its own.
var drivers = map[string]driver{}

// A choice is the engine and the image that were chosen for a spec.
type choice struct {
	engine  engine.Engine
	daemon  *engine.Daemon // for Docker and Podman
	image   string
	imageID string // "" if the engine does not have the image
}

// choose finds the instance's engine. On Kubernetes that is the volume pod: choose waits for the pod
// to start, and makes the instance end when the pod does.
func (in *instance) choose() (choice, error) {
	if in.lease == nil {
		return in.pool.choose(in.ctx, in.spec)
	}
	vp, err := in.lease.await(in.ctx)
	if err != nil {
		return choice{}, err
	}
	stop := context.AfterFunc(vp.ctx, func() { in.end(context.Cause(vp.ctx)) })
	context.AfterFunc(in.ctx, func() { stop() })
	return choice{engine: vp.engine, image: in.spec.image(), imageID: in.spec.image()}, nil // The node pulls the image.
}

// choose finds the engine for a spec whose workspace is on the host.
func (p *Pool) choose(ctx context.Context, spec Spec) (choice, error) {
	if choose := drivers[spec.Engine].choose; choose != nil {
		return choose(p, ctx, spec)
	}
	return choice{}, hint.With(fmt.Errorf("%q is not a container engine", spec.Engine), "name another engine in the profile")
}

func init() { drivers[engine.Auto] = driver{choose: (*Pool).chooseAuto} }

// chooseAuto prefers Docker or Podman. It falls back to bubblewrap only if the spec names no image or runtime.
func (p *Pool) chooseAuto(ctx context.Context, spec Spec) (choice, error) {
	chosen, err := p.chooseDaemon(ctx, spec)
	if err == nil || spec.needsContainer() || ctx.Err() != nil {
		return chosen, err
	}
	chosen, bwrapErr := p.chooseBwrap(ctx, spec)
	if bwrapErr != nil {
		return choice{}, hint.With(fmt.Errorf("there is no engine for a sandbox: %w; %w", err, bwrapErr),
			"%s; or, on Linux, %s", hint.Of(err), hint.Of(bwrapErr))
	}
	p.options.Log.Debug("bubblewrap takes the place of a container engine", "why", err)
	return chosen, nil
}

// A Report says what a Spec would run on.
type Report struct {
	Engine, Version string
	Address         string // the engine's socket, or bubblewrap's program
	// Image is "" on bubblewrap. Pull is set if the first command would have to pull it.
	Image   string
	Pull    bool
	Runtime string
	// Warnings say in sentences where the sandbox is weaker than it could be.
	Warnings []string

	arch    string
	desktop bool
}

// Probe reports on a Spec. It starts no sandbox and pulls no image.
func (p *Pool) Probe(ctx context.Context, spec Spec) (Report, error) {
	spec = spec.withDefaults()
	if err := spec.check(); err != nil {
		return Report{}, err
	}
	if spec.Volume != nil {
		return p.probeCluster(ctx, spec)
	}
	chosen, err := p.choose(ctx, spec)
	if tester, ok := chosen.engine.(engine.SelfTester); ok && err == nil {
		err = tester.SelfTest(ctx)
	}
	if err != nil {
		return Report{}, err
	}
	facts := chosen.engine.Facts()
	report := Report{
		Engine: facts.Name, Version: facts.Version, Address: facts.Address,
		Image: chosen.image, Pull: chosen.image != "" && chosen.imageID == "", Runtime: spec.Runtime, arch: facts.Arch, desktop: facts.Desktop,
	}
	if !facts.Memory {
		report.Warnings = append(report.Warnings, "memory is watched, not enforced: a command can pass the limit for a moment")
	}
	if !facts.CPUs {
		report.Warnings = append(report.Warnings, "the limit on CPUs is not enforced")
	}
	if !facts.Processes {
		report.Warnings = append(report.Warnings, "processes are watched, not enforced: a command can pass the limit for a moment")
	}
	if userFor(spec.folders()).UID == 0 {
		report.Warnings = append(report.Warnings,
			"halter runs as root in a folder of root's, so to the host commands are root without capabilities; give the folder to another user")
	}
	return report, nil
}

package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

const startTimeout = time.Minute

// headroom is added to the engine's memory limit when the shim enforces the real limit.
const headroom = 512 << 20

func (in *instance) start() (err error) {
	if err := in.spec.check(); err != nil {
		return err
	}
	chosen, err := in.choose()
	if err != nil {
		return err
	}
	if chosen.image != "" && chosen.imageID == "" {
		close(in.pulling)
		if err := in.pool.pull(in.ctx, &chosen); err != nil && in.spec.Owner.Plugin != "" && strings.Contains(chosen.image, "@") {
			return hint.With(err, "check that the engine can reach the image's registry; an image that is in no registry comes only in a bundle")
		} else if err != nil {
			return err
		}
	}
	if err := in.pool.admit(in); err != nil {
		return err
	}
	facts := chosen.engine.Facts()
	if in.record, err = in.pool.newRecord(in, facts, chosen.image); err != nil {
		return fmt.Errorf("record the sandbox: %w", err)
	}
	for range 3 {
		if err = in.launch(chosen); !errors.Is(err, errMoved) {
			break
		}
		if err := in.disconnect(); err != nil {
			return err
		}
	}
	if err == nil {
		return nil
	}
	advice := cmp.Or(facts.StartHint, "run `halter doctor`")
	if tester, ok := chosen.engine.(engine.SelfTester); ok && tester.SelfTest(in.ctx) == nil {
		advice = facts.Name + " itself works; check the profile's limits, and that " + in.pool.options.Cache + " is not mounted noexec"
	}
	return hint.Default(fmt.Errorf("start a sandbox on %s: %w", facts.Name, err), "%s", advice)
}

func (in *instance) launch(chosen choice) (err error) {
	gitConfig := make(chan string, 1)
	if in.spec.GitConfig == nil {
		close(gitConfig)
	} else {
		in.pool.work.Go(func() { gitConfig <- in.spec.GitConfig(in.ctx) })
	}
	plan, setup, err := in.plan(chosen)
	if err != nil {
		return hint.Default(err, "check the workspace and the granted folders")
	}
	timeout := startTimeout
	if in.lease != nil {
		timeout = engine.PodTimeout
	}
	ctx, cancel := context.WithTimeoutCause(in.ctx, timeout, fmt.Errorf("it did not start in %v", timeout))
	defer cancel()
	if in.conn, err = chosen.engine.Start(ctx, plan); err != nil {
		if in.lease != nil { // The error already says what the pod was waiting for.
			return err
		}
		return cmp.Or(context.Cause(ctx), err)
	}
	if in.session, err = protocol.HarnessSession(in.conn); err != nil {
		return err
	}
	setup.GitConfig = in.layout.gitSettings() + <-gitConfig
	ready, err := setUp(ctx, in.session, setup)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		_ = in.disconnect()
		if lost := in.lostMount(err.Error() + in.conn.Stderr()); errors.Is(lost, errReplacedPath) {
			return errMoved
		} else if lost != nil {
			return lost
		} else if in.conn.Stderr() != "" {
			return errors.New(in.conn.Stderr())
		}
		return err
	}
	if in.startDir = in.spec.startDir(); ready.StartClosed {
		in.startDir = workspacePath
	}
	return in.layout.verify()
}

// plan says what the engine is to start, and what the shim is to do that the engine cannot.
func (in *instance) plan(chosen choice) (plan engine.Plan, setup protocol.Setup, err error) {
	spec, facts := in.spec, chosen.engine.Facts()
	if in.layout, err = in.newLayout(facts); err != nil {
		return plan, setup, err
	}
	plan = engine.Plan{
		ID: in.id, Pool: in.pool.id(), Owner: spec.Owner, Label: spec.label(), Image: chosen.imageID, Runtime: spec.Runtime, User: in.layout.user,
		Mounts:    in.layout.mounts,
		Temporary: []engine.Temporary{{Path: "/tmp", Size: spec.Memory / 2}, {Path: protocol.Scratch, Size: 8 << 20}},
		Memory:    spec.Memory, CPUs: spec.CPUs, Processes: spec.Processes + protocol.ShimThreads,
	}
	plan.Temporary = append(plan.Temporary, spec.emptyFolders()...)
	setup = protocol.Setup{
		Env: spec.environment(), Path: []string{homePath + "/.local/bin", homePath + "/go/bin"},
		Proxy: spec.Proxy != nil, CACert: spec.CACert, PathFirst: spec.Path,
	}
	in.ports.sent = in.ports.sandbox.currentPorts()
	setup.TCP, setup.GitSSH, setup.Ports = spec.Network != nil, spec.GitSSH, in.ports.sent
	setup.Mounts = visibleMounts(plan.Mounts)
	setup.Dotfiles = map[string]string{}
	for name, text := range spec.Dotfiles {
		setup.Dotfiles[homePath+"/"+name] = text
	}
	if len(spec.hostPaths()) > 0 {
		setup.Start = spec.startDir()
	}
	// At the engine's limits, a runtime with its own kernel kills the whole sandbox, and so does a pod on a node with
	// cgroups version 2. There the engine gets looser limits, so that the shim acts first.
	shimEnforces := in.lease != nil || spec.Runtime != "" && spec.Runtime != "runc" && spec.Runtime != "crun"
	if shimEnforces {
		plan.Memory, plan.Processes = plan.Memory+headroom, 4*plan.Processes+1024
	}
	if shimEnforces || !facts.Memory {
		setup.Memory = spec.Memory
	}
	if shimEnforces || !facts.Processes {
		setup.Processes = spec.Processes
	}
	return plan, setup, nil
}

func setUp(ctx context.Context, session *yamux.Session, setup protocol.Setup) (ready protocol.Ready, err error) {
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	stream, err := session.OpenStream()
	if err != nil {
		return ready, err
	}
	defer stream.Close()
	if err := protocol.Send(stream, protocol.KindSetup, setup); err != nil {
		return ready, err
	}
	_, payload, err := (&protocol.Reader{From: stream, Limit: protocol.MaxReply}).Next()
	if errors.Is(err, io.EOF) {
		return ready, errors.New("it ended at once")
	} else if err != nil {
		return ready, err
	}
	if err := json.Unmarshal(payload, &ready); err != nil {
		return ready, err
	}
	if ready.Version != protocol.Version {
		return ready, hint.With(fmt.Errorf("the shim speaks version %d, not %d", ready.Version, protocol.Version), "build the shim and halter together")
	}
	if ready.Error != "" {
		return ready, errors.New(ready.Error)
	}
	return ready, nil
}

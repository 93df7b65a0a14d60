package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/halter/halter/runtime/internal/sandbox/engine"
	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// An instance is one container, pod or bubblewrap, from before its start until its removal.
type instance struct {
	id    string
	pool  *Pool
	spec  Spec
	lease *Lease // nil unless it is on Kubernetes
	ports *portForwarder
	ctx   context.Context
	end   context.CancelCauseFunc

	pulling  chan struct{} // closed if the start has to pull the image
	ready    chan struct{} // closed when it has started; the next fields are then set
	record   *record
	layout   *layout
	startDir string
	noted    sync.Once // The layout's note has been passed on.
	conn     engine.Conn
	session  *yamux.Session

	// Guarded by the pool's lock.
	commands, jobs int
	visitors       int       // connections from the host
	used           time.Time // when a command last began or ended
	quiet          time.Time // when a command or a job last ended
	ran, suspended bool
	serving        bool  // It runs a [Server], so it is never suspended.
	retired        error // why it takes no more commands
	idle           *time.Timer
}

// newInstance is called with the pool's lock.
func newInstance(s *Sandbox) *instance {
	in := &instance{
		id: strings.ToLower(rand.Text()[:12]), pool: s.pool, spec: s.spec,
		pulling: make(chan struct{}), ready: make(chan struct{}),
	}
	in.ports = newPortForwarder(s, in)
	if s.spec.Volume != nil {
		in.lease = s.pool.Lease(*s.spec.Volume)
	}
	in.ctx, in.end = context.WithCancelCause(s.pool.ctx)
	in.idle = time.AfterFunc(s.spec.RemoveAfter, in.onIdle)
	s.pool.work.Go(in.live)
	return in
}

// live starts the instance, waits until it ends, and cleans up.
func (in *instance) live() {
	log := in.pool.options.Log.With("sandbox", in.id)
	if err := in.start(); err != nil {
		in.end(err)
	} else {
		log.Debug("sandbox started", "owner", in.record.Label, "engine", in.record.Engine)
		close(in.ready)
		in.pool.sweepOnce()
		in.pool.work.Go(in.serveNetwork)
		<-in.ctx.Done()
	}
	log.Debug("sandbox ends", "why", in.why())

	err := in.disconnect()
	if err != nil {
		log.Warn("a sandbox could not be removed, and is left for a later sweep", "error", err)
	}
	if in.record != nil {
		in.record.close(err == nil)
	}
	if in.lease != nil {
		_ = in.lease.Close()
	}
	in.pool.mu.Lock()
	defer in.pool.mu.Unlock()
	in.idle.Stop()
	delete(in.pool.instances, in)
	in.pool.announceChange()
}

func (in *instance) disconnect() (err error) {
	in.layout.gitCopy().HandOver() // The next sandbox may start before this one is removed.
	if in.session != nil {
		_ = in.session.Close()
	}
	if in.conn != nil {
		err = in.conn.Remove()
	}
	return errors.Join(err, in.layout.gitCopy().Close())
}

// why returns what ended the instance, or nil.
func (in *instance) why() error {
	if in.pool.ctx.Err() != nil {
		return ErrClosed
	}
	return context.Cause(in.ctx)
}

// gone returns why the instance takes no more commands, or nil. It is called with the pool's lock.
func (in *instance) gone() error { return cmp.Or(in.retired, in.why()) }

func (in *instance) started() bool {
	select {
	case <-in.ready:
		return true
	default:
		return false
	}
}

// await waits for the start. The start continues if the caller gives up, so a retry does not pull the image again.
func (in *instance) await(ctx context.Context, progress func(string)) error {
	if in.started() {
		return nil
	}
	doing := "starting"
	for pulling := in.pulling; ; pulling = nil {
		select {
		case <-in.ready:
			return nil
		case <-in.ctx.Done():
			return in.why()
		case <-ctx.Done():
			return fmt.Errorf("the command has not run, as the sandbox was still %s: %w", doing, context.Cause(ctx))
		case <-pulling:
			if doing = "pulling " + in.spec.image(); progress != nil {
				progress("The sandbox is " + doing + ".\n")
			}
		}
	}
}

// retire ends the instance after its last command. It is called with the pool's lock.
func (in *instance) retire(why error) {
	if in.retired = cmp.Or(in.retired, why); in.commands == 0 {
		in.end(in.retired)
	}
}

// wake records that a command is about to be sent. The shim resumes by itself.
func (in *instance) wake() {
	in.pool.mu.Lock()
	defer in.pool.mu.Unlock()
	if in.ran = true; in.suspended {
		in.suspended = false
		in.record.setSuspended(false)
	}
}

// release undoes acquire.
func (in *instance) release() {
	in.pool.mu.Lock()
	defer in.pool.mu.Unlock()
	in.commands--
	in.used = time.Now()
	in.armIdleTimer()
}

// addJobs adds n to the count of background jobs, unless that exceeds maxJobs. Jobs prevent suspension but not removal.
func (in *instance) addJobs(n int) bool {
	in.pool.mu.Lock()
	defer in.pool.mu.Unlock()
	if in.jobs+n > maxJobs {
		return false
	}
	in.jobs += n
	in.armIdleTimer()
	return true
}

func (in *instance) armIdleTimer() {
	if in.commands > 0 || in.ctx.Err() != nil {
		return
	}
	if in.retired != nil {
		in.end(in.retired)
	}
	in.quiet = time.Now()
	in.idle.Reset(min(in.spec.SuspendAfter, in.spec.RemoveAfter-time.Since(in.used)))
	in.pool.announceChange()
}

// onIdle suspends or removes an idle instance. The timer may have fired just before a command came.
func (in *instance) onIdle() {
	in.pool.mu.Lock()
	defer in.pool.mu.Unlock()
	if in.commands > 0 || in.ctx.Err() != nil {
		return
	}
	left := in.spec.RemoveAfter - time.Since(in.used)
	if left <= 0 {
		in.end(fmt.Errorf("the sandbox was removed after %v without a command", in.spec.RemoveAfter))
		return
	}
	if early := in.spec.SuspendAfter - time.Since(in.quiet); early > 0 {
		left = min(left, early)
	} else {
		in.suspend()
	}
	in.idle.Reset(left)
}

// suspend pauses the instance's processes, unless it is busy. It is called with the pool's lock.
func (in *instance) suspend() {
	if !in.ran || in.suspended || in.serving || in.commands+in.jobs+in.visitors > 0 || in.ctx.Err() != nil {
		return
	}
	in.suspended = true
	in.record.setSuspended(true)
	go func() {
		if stream, err := in.session.OpenStream(); err == nil {
			_ = protocol.Write(stream, protocol.KindSuspend, nil)
			_ = stream.Close()
		}
	}()
}

var errDied = errors.New("the sandbox died or was removed from outside")

// died ends an instance whose connection is lost.
func (in *instance) died() {
	var lost error
	if in.started() && in.ctx.Err() == nil {
		lost = in.lostMount(in.conn.Stderr())
	}
	in.end(cmp.Or(in.lease.Failure(), lost, errDied))
}

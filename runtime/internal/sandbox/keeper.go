package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
	"github.com/halter/halter/runtime/internal/sandbox/wire"
)

// keeperIdle is how long a keeper outlasts its last sandbox or lease.
const keeperIdle = 5 * time.Minute

// podUser is who every pod runs as, so that all of a volume's files have one owner.
var podUser = engine.User{UID: engine.StandIn, GID: engine.StandIn}

var errKeeperLost = hint.With(errors.New("the workspace's pod was deleted, or another halter took the workspace over"), "try again; its files are kept")

// A keeper is the life of an [engine.Keeper]. It is to sandboxes on Kubernetes what the host is to others.
type keeper struct {
	pool   *Pool
	volume Volume
	epoch  int64
	ctx    context.Context
	end    context.CancelCauseFunc
	gone   chan struct{}

	ready   chan struct{} // closed when it has started; the next fields are then set
	engine  *engine.Keeper
	session *yamux.Session

	// Guarded by the pool's lock.
	leases int
	used   time.Time
	idle   *time.Timer
}

type keeperKey struct {
	namespace Namespace
	volume    string
}

// hold returns the volume's keeper, which stays until release. It returns nil if the pool is closed.
func (p *Pool) hold(v Volume) *keeper {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil
	}
	key := keeperKey{v.Namespace, v.Name}
	k := p.keepers[key]
	if k == nil || k.ctx.Err() != nil {
		p.evictKeeper()
		p.epochs++
		last := k
		k = &keeper{pool: p, volume: v, epoch: p.epochs, ready: make(chan struct{}), gone: make(chan struct{})}
		k.ctx, k.end = context.WithCancelCause(p.ctx)
		k.idle, p.keepers[key] = time.AfterFunc(keeperIdle, k.rest), k
		p.work.Go(func() { k.live(last) })
	}
	k.leases++
	return k
}

// evictKeeper ends the keeper that has been idle longest, if there are as many as there may be sandboxes.
func (p *Pool) evictKeeper() {
	if len(p.keepers) < p.most(true) {
		return
	}
	var oldest *keeper
	for _, k := range p.keepers {
		if k.leases == 0 && k.ctx.Err() == nil && (oldest == nil || k.used.Before(oldest.used)) {
			oldest = k
		}
	}
	if oldest != nil {
		oldest.end(errors.New("the workspace's pod made room for another"))
	}
}

func (k *keeper) release() {
	k.pool.mu.Lock()
	defer k.pool.mu.Unlock()
	if k.leases--; k.leases == 0 && k.ctx.Err() == nil {
		k.used = time.Now()
		k.idle.Reset(keeperIdle)
	}
}

func (k *keeper) rest() {
	k.pool.mu.Lock()
	defer k.pool.mu.Unlock()
	if k.leases == 0 && time.Since(k.used) >= keeperIdle {
		k.end(errors.New("the workspace's pod was idle"))
	}
}

func (k *keeper) lost() { k.end(errKeeperLost) }

func (k *keeper) live(last *keeper) {
	defer close(k.gone)
	if last != nil {
		<-last.gone
	}
	if err := k.start(); err != nil {
		k.end(hint.With(fmt.Errorf("open the workspace on Kubernetes: %w", err), "%s", cmp.Or(hint.Of(err), "run `halter doctor`")))
	} else {
		close(k.ready)
		k.pool.sweepCluster(k.volume.Namespace)
		stop := context.AfterFunc(k.ctx, func() { _ = k.session.Close() })
		_, _ = k.session.AcceptStream() // a keeper opens none, so this waits for the end
		stop()
		k.lost()
	}
	if k.session != nil {
		_ = k.session.Close()
	}
	if k.engine != nil {
		if err := k.engine.Remove(); err != nil {
			k.pool.options.Log.Warn("a workspace's pod could not be removed, and is left for a later sweep", "error", err)
		}
	}
	k.pool.mu.Lock()
	defer k.pool.mu.Unlock()
	k.idle.Stop()
	if key := (keeperKey{k.volume.Namespace, k.volume.Name}); k.pool.keepers[key] == k {
		delete(k.pool.keepers, key)
	}
}

func (k *keeper) start() error {
	cluster, err := k.pool.cluster(k.volume.Namespace)
	if err != nil {
		return err
	} else if k.pool.options.Shim == nil {
		return errNoShim
	}
	ctx, cancel := context.WithTimeoutCause(k.ctx, engine.PodTimeout, fmt.Errorf("it did not start in %v", engine.PodTimeout))
	defer cancel()
	plan := engine.Plan{ID: rand.Text(), Image: cmp.Or(k.volume.Image, DefaultImage), Runtime: k.volume.Runtime, User: podUser}
	started, err := cluster.Keep(ctx, k.volume.claim(), plan, k.pool.options.Shim)
	if err != nil {
		return err
	}
	k.engine = started
	if k.session, err = wire.Harness(started); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = k.session.Close() })()
	return setUp(k.session, wire.Setup{Keep: accounts(podUser)})
}

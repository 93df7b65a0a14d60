package wasm

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/pluginvars"
)

var processStart = time.Now()

// uptime is a monotonic clock that is the same for every instance.
func uptime() time.Duration { return time.Since(processStart) }

// A call holds the state of one call. None of that state outlives the call.
type call struct {
	Call
	ctx         context.Context
	name        string // [Spec.Name]
	limits      *Limits
	clock       clock
	log         log
	command     *command    // set for a WASI command
	forSnapshot bool        // the guest is starting for a snapshot
	script      *scriptHost // set while a JavaScript guest serves the call

	hold    *budget.Hold
	charged int64 // how much of the hold is for the instance

	status  int // of the last HTTP reply
	headers http.Header

	cause         error // why the host stopped the guest
	memoryRefused bool  // the guest was refused memory
	stackGrew     bool  // a native stack grew large

	// A lenient call lets its guest run until graceEnds once it is interrupted, which means cancelled or timed out.
	lenient     bool
	interrupted error
	graceEnds   time.Duration
	told        bool // the guest has heard of the interruption
}

// grace is how long a JavaScript guest has to clean up after its call was interrupted.
const grace = 500 * time.Millisecond

func newCall(ctx context.Context, spec *Spec, request Call) *call {
	return &call{
		Call: request, ctx: ctx, name: spec.Name, limits: &spec.Limits, hold: budget.In(ctx),
		clock: clock{deadline: uptime() + spec.Limits.Timeout},
		log:   log{host: request.Host, left: spec.Limits.Log},
	}
}

func (c *call) end() {
	c.log.flush()
	c.clock.stop()
	c.hold.Give(c.charged)
}

// abort stops the guest from within a host function. wazero recovers the panic.
func (c *call) abort(cause error) {
	c.cause = cause
	panic(cause)
}

// check stops the guest if the call was cancelled or has timed out.
func (c *call) check() {
	err := c.ctx.Err()
	if err == nil && c.clock.expired() {
		err = c.timedOut()
	}
	if err == nil {
		return
	}
	if c.lenient && c.interrupted == nil {
		c.interrupted, c.graceEnds = err, uptime()+grace
	}
	if uptime() >= c.graceEnds {
		c.abort(err)
	}
}

// checkChange comes before each change to files. The grace is for cleaning up, so it stops a guest that is only going on
// with its work because it has not heard of the interruption.
func (c *call) checkChange() {
	if c.check(); c.interrupted != nil && !c.told {
		c.abort(c.interrupted)
	}
}

// errNeedsCaller stops a guest that uses its caller while starting for a snapshot. A snapshot must hold no user's data.
var errNeedsCaller = errors.New("the plugin needs a caller to start")

func (c *call) needCaller() {
	if c.check(); c.forSnapshot {
		c.abort(errNeedsCaller)
	}
}

// host returns the host, and a context for it that ends with the call.
func (c *call) host() (context.Context, Host) {
	if c.needCaller(); c.Host == nil {
		c.abort(errors.New("the plugin asked for the network or a host function, and may use neither here"))
	}
	c.log.flush()
	return c.clock.context(c.ctx), c.Host
}

// must stops the guest if a host function failed or ran past the deadline.
func (c *call) must(err error) {
	if c.check(); err != nil {
		c.abort(err)
	}
}

// A clock tracks the deadline of a call. It creates a timer only when something has to wait.
type clock struct {
	mu       sync.Mutex
	deadline time.Duration
	pauses   int
	pausedAt time.Duration
	fired    bool
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
}

type clockKey struct{}

func (k *clock) expired() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.fired || k.pauses == 0 && uptime() >= k.deadline
}

func (k *clock) context(parent context.Context) context.Context {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ctx == nil {
		k.ctx, k.cancel = context.WithCancelCause(context.WithValue(parent, clockKey{}, k))
		k.timer = time.AfterFunc(k.deadline-uptime(), func() {
			k.mu.Lock()
			defer k.mu.Unlock()
			if k.pauses == 0 && uptime() >= k.deadline {
				k.fired = true
				k.cancel(callerr.ErrTimeout)
			}
		})
	}
	return k.ctx
}

func (k *clock) stop() {
	if k.ctx != nil {
		k.timer.Stop()
		k.cancel(nil)
	}
}

// Pause stops the clock of the call whose Host was given ctx, until resume is called. It is for
// waiting on a person or a model. Cancellation still works, and the host must bound the wait.
func Pause(ctx context.Context) (resume func()) {
	k, ok := ctx.Value(clockKey{}).(*clock)
	if !ok {
		return func() {}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.pauses++; k.pauses == 1 {
		k.pausedAt = uptime()
	}
	return sync.OnceFunc(func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.pauses--; k.pauses == 0 && k.ctx.Err() == nil {
			k.deadline += uptime() - k.pausedAt
			k.timer.Reset(k.deadline - uptime())
		}
	})
}

func (c *call) vars() *pluginvars.Vars {
	if c.needCaller(); c.Vars == nil {
		c.Vars = &pluginvars.Vars{}
	}
	return c.Vars
}

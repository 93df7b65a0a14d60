package wasm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/callerr"
)

// Plugin is a module with its settings and limits. It is safe for parallel use.
type Plugin struct {
	engine   *Engine
	spec     Spec
	slots    chan struct{} // one for each running call
	requests atomic.Int64

	mu       sync.Mutex
	program  *program // nil while unloaded
	users    int      // calls that are running or waiting
	lastUsed time.Duration
	sweeper  *time.Timer
	closed   bool
	sessions sessions
}

// program is a plugin between a load and an unload.
type program struct {
	spec     *Spec
	heapOnly bool
	loaded   chan struct{} // closed once code or err is set
	*code
	err  error
	pool pool
}

// Invoke calls a plain Extism export.
func (p *Plugin) Invoke(ctx context.Context, call Call, export string, input []byte) ([]byte, error) {
	prog, err := p.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer p.leave()
	return p.invoke(ctx, prog, call, export, input)
}

func (p *Plugin) invoke(ctx context.Context, prog *program, request Call, export string, input []byte) ([]byte, error) {
	if err := prog.checkExport(export); err != nil {
		return nil, err
	}
	once := export == commandExport || export == reactorExport
	if p.spec.Stateful && !once {
		return p.invokeInSession(ctx, prog, request, export, input)
	}
	if err := prog.acquire(ctx, p.slots); err != nil {
		return nil, err
	}
	defer func() { <-p.slots }()
	if once {
		return prog.runOnce(newCall(ctx, &p.spec, request), nil, export, input)
	}
	return prog.invokeClean(ctx, request, export, input)
}

// Run runs a WASI command in a new instance. An exit status other than 0 is not an error.
func (p *Plugin) Run(ctx context.Context, call Call, argv []string, stdin []byte) (Exit, error) {
	prog, err := p.enter(ctx)
	if err != nil {
		return Exit{}, err
	}
	defer p.leave()
	if err := prog.checkExport(commandExport); err != nil {
		return Exit{}, err
	}
	if err := prog.acquire(ctx, p.slots); err != nil {
		return Exit{}, err
	}
	defer func() { <-p.slots }()
	c := newCall(ctx, &p.spec, call)
	c.command = &command{stdin: stdin}
	if _, err := prog.runOnce(c, argv, commandExport, nil); err != nil {
		return Exit{}, err
	}
	return c.command.Exit, nil
}

// WhySlow starts a plugin that is not stateful, and returns why each call needs a new instance. It returns "" if
// instances can be reset instead. It restores the snapshot several times to check that the guest's random numbers
// differ.
func (p *Plugin) WhySlow(ctx context.Context) (string, error) {
	prog, err := p.enter(ctx)
	if err != nil {
		return "", err
	}
	defer p.leave()
	if err := prog.prepare(ctx, nil); err != nil {
		return "", err
	}
	return prog.pool.why, nil
}

// Close returns at once, and frees the plugin when no call is running. A later call still works, but has to reload the plugin.
func (p *Plugin) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.users == 0 {
		p.unload()
	}
}

// enter returns the loaded program, which stays loaded until leave.
func (p *Plugin) enter(ctx context.Context) (*program, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	if p.program == nil && !p.load() {
		p.mu.Unlock()
		return nil, errors.New("halter is shutting down")
	}
	prog := p.program
	p.users++
	p.mu.Unlock()

	if !prog.isLoaded() {
		select {
		case <-prog.loaded:
		case <-ctx.Done():
			p.leave()
			return nil, ctx.Err()
		}
	}
	if prog.err != nil {
		p.mu.Lock()
		if p.program == prog {
			p.unload()
		}
		p.mu.Unlock()
		p.leave()
		return nil, prog.err
	}
	return prog, nil
}

func (p *Plugin) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users--
	p.lastUsed = uptime()
	if p.closed && p.users == 0 {
		p.unload()
	}
}

// load compiles in the background, because the call that triggered it may be cancelled while other calls are waiting.
func (p *Plugin) load() bool {
	if !p.engine.track(p) {
		return false
	}
	prog := &program{spec: &p.spec, heapOnly: p.engine.heapOnly, loaded: make(chan struct{})}
	prog.pool.preparing = make(chan struct{}, 1)
	p.program = prog
	p.sweeper = time.AfterFunc(p.sweepEvery(), p.sweep)
	go func() {
		defer close(prog.loaded)
		var err error
		if prog.code, err = p.engine.load(p.spec.Digest(), p.spec.Module); err != nil {
			prog.err = fmt.Errorf("the plugin could not be loaded: %w", err)
		}
	}()
	return true
}

func (p *Plugin) unload() {
	prog := p.program
	if prog == nil {
		return
	}
	p.program = nil
	p.sweeper.Stop()
	p.engine.forget(p)
	for name := range p.sessions.live {
		p.sessions.end(name)
	}
	if prog.isLoaded() {
		prog.close()
	} else {
		go prog.close()
	}
}

func (p *Plugin) sweepEvery() time.Duration { return min(p.spec.idleAfter, p.spec.forgetAfter) / 4 }

// sweep frees what has been idle for too long.
func (p *Plugin) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.program == nil {
		return
	}
	p.sessions.expire(p.spec.forgetAfter)
	if p.users == 0 && len(p.sessions.live) == 0 && uptime()-p.lastUsed >= p.spec.idleAfter {
		p.unload()
		return
	}
	p.program.pool.trim(p.spec.idleAfter)
	p.sweeper.Reset(p.sweepEvery())
}

// acquire takes a slot or a lock by sending on its channel. It waits no longer than the plugin's timeout.
func (prog *program) acquire(ctx context.Context, queue chan struct{}) error {
	select {
	case queue <- struct{}{}:
		return nil
	default:
	}
	timer := time.NewTimer(prog.spec.Limits.Timeout)
	defer timer.Stop()
	select {
	case queue <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return hint.With(reworded(callerr.ErrTimeout, "the plugin was busy with other calls for %v, so this one did not start", prog.spec.Limits.Timeout),
			"try again when they have ended")
	}
}

func (prog *program) isLoaded() bool {
	select {
	case <-prog.loaded:
		return true
	default:
		return false
	}
}

func (prog *program) checkExport(name string) error {
	signature, ok := prog.exports[name]
	if !ok {
		return reworded(ErrNoExport, "the plugin has no export %.100q", name)
	}
	if !callable(signature) {
		return fmt.Errorf("the export %.100q is %s, but must be () -> (i32)", name, formatSignature(signature))
	}
	return nil
}

// runOnce calls an export that starts the guest's runtime itself, in an instance of its own.
func (prog *program) runOnce(c *call, argv []string, export string, input []byte) ([]byte, error) {
	defer c.end()
	in, err := prog.fresh(c, argv)
	if err != nil {
		return nil, err
	}
	defer in.close()
	return in.invoke(export, input)
}

func (prog *program) close() {
	<-prog.loaded
	if prog.err == nil {
		prog.pool.close()
		prog.code.close()
	}
}

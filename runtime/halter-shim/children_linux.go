package main

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// everyone is the pid that makes kill(2) signal every process in the PID namespace except the shim.
const everyone = -1

// children starts commands and reaps them, along with every orphan in the sandbox.
type children struct {
	mu        sync.Mutex
	waiting   map[int]chan<- syscall.WaitStatus
	suspended bool
	childless bool
	changed   *sync.Cond // a process was started or resumed
}

func newChildren() *children {
	c := &children{waiting: map[int]chan<- syscall.WaitStatus{}, childless: true}
	c.changed = sync.NewCond(&c.mu)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGCHLD)
	go c.reap(signals)
	return c
}

// start resumes a suspended sandbox and starts a process in it.
func (c *children) start(program string, argv []string, attr *syscall.ProcAttr) (int, <-chan syscall.WaitStatus, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resumeLocked()
	pid, err := syscall.ForkExec(program, argv, attr)
	if err != nil {
		return 0, nil, err
	}
	ended := make(chan syscall.WaitStatus, 1)
	c.waiting[pid] = ended
	c.childless = false
	c.changed.Broadcast()
	return pid, ended, nil
}

// resume continues the processes of a suspended sandbox.
func (c *children) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resumeLocked()
	c.changed.Broadcast()
}

func (c *children) resumeLocked() {
	if c.suspended {
		_ = syscall.Kill(everyone, syscall.SIGCONT)
		c.suspended = false
	}
}

// reap waits for SIGCHLD instead of blocking in wait4, because Go's monitor polls while any thread is in a system call.
func (c *children) reap(signals <-chan os.Signal) {
	for range signals {
		c.mu.Lock()
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
			if pid <= 0 {
				c.childless = errors.Is(err, syscall.ECHILD)
				break
			}
			if ended, ok := c.waiting[pid]; ok {
				delete(c.waiting, pid)
				ended <- status
			}
		}
		c.mu.Unlock()
	}
}

// awaitWork returns once the sandbox has a process that is not suspended.
func (c *children) awaitWork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.childless || c.suspended {
		c.changed.Wait()
	}
}

// suspend stops what commands left running, unless a command has started in the meantime.
func (c *children) suspend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) == 0 {
		_ = syscall.Kill(everyone, syscall.SIGSTOP)
		c.suspended = true
	}
}

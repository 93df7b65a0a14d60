package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A Sandbox is a handle on whichever instance serves a Spec now. It is safe for concurrent use.
type Sandbox struct {
	pool *Pool
	spec Spec

	current *instance
	closed  bool
	ports   Ports
	// Notes go to each running call of Bash, or wait for the next.
	listeners []*notes
	pending   notes
}

// Close lets running commands finish, and then removes the sandbox and its background jobs. It returns at once.
func (s *Sandbox) Close() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.closed = true
	if s.current != nil {
		s.current.retire(errors.New("the sandbox was closed"))
	}
}

// Jobs returns how many background jobs are running.
func (s *Sandbox) Jobs() int {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.current == nil || s.current.gone() != nil {
		return 0
	}
	return s.current.jobs
}

// Suspend does now what [Spec.SuspendAfter] would do later. It does not wait for the sandbox.
func (s *Sandbox) Suspend() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.current != nil {
		s.current.suspend()
	}
}

// Outputs creates and returns the host folder for long output and the output of background jobs. It also returns the
// folder's path in the sandbox, which is the path that results mention.
func (s *Sandbox) Outputs() (hostDir, path string) {
	hostDir = filepath.Join(s.pool.options.Dir, "outputs", s.spec.key())
	_ = makeOpenDir(hostDir) // The next start or write reports a failure.
	return hostDir, outputsPath
}

// makeOpenDir makes a folder that any user can read, since the sandbox may run as another user. New parents are private.
func makeOpenDir(dir string) error {
	return cmp.Or(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o755))
}

// Note adds a line, such as a denied host and its hint, to the result of each running call of Bash or Run. If none is
// running, the next call gets the line. A result holds at most ten notes, without repeats.
func (s *Sandbox) Note(text string) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if len(s.listeners) == 0 {
		s.pending.add(text)
	}
	for _, listener := range s.listeners {
		listener.add(text)
	}
}

type notes []string

func (n *notes) add(text string) {
	if len(*n) < 10 && !slices.Contains(*n, text) {
		*n = append(*n, text)
	}
}

// listen collects notes until the function that it returns is called.
func (s *Sandbox) listen() func() []string {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	heard := new(s.pending)
	s.pending, s.listeners = nil, append(s.listeners, heard)
	return func() []string {
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		s.listeners = slices.DeleteFunc(s.listeners, func(n *notes) bool { return n == heard })
		return *heard
	}
}

var errReplacedPath = errors.New("a mounted or protected path was replaced from outside")

// acquire returns a running instance, which is kept until release is called. It reports a slow start to progress.
func (s *Sandbox) acquire(ctx context.Context, progress func(string)) (*instance, error) {
	for {
		in, err := s.reserve(ctx)
		if err != nil {
			return nil, err
		}
		if err := in.await(ctx, progress); err != nil {
			in.release()
			return nil, err
		}
		why := in.layout.gitOutdated()
		if !in.layout.intact() {
			why = cmp.Or(in.lease.Failure(), errReplacedPath)
		} else if why == nil {
			in.noted.Do(func() {
				if in.layout.note != "" {
					s.Note(in.layout.note)
				}
			})
			s.syncGit(in)
			in.ports.update()
			return in, nil
		}
		s.pool.mu.Lock()
		in.retire(why)
		s.pool.mu.Unlock()
		in.release()
	}
}

func (s *Sandbox) reserve(ctx context.Context) (*instance, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.closed || s.pool.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if old := s.current; old == nil || old.gone() != nil {
		if old != nil && old.ran {
			s.pending.add("This is a new sandbox: " + old.gone().Error() + ". Earlier processes and /tmp are gone; other files are kept.")
		}
		s.current = newInstance(s)
	}
	s.current.commands++
	s.current.used = time.Now()
	return s.current, nil
}

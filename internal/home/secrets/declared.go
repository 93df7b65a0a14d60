package secrets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"golang.org/x/sync/semaphore"
)

const (
	defaultLifetime = 5 * time.Minute
	commandTimeout  = 30 * time.Second
)

func (v *Vault) declared(name string, source config.Secret) *Secret {
	s := &Secret{Name: name, Hosts: source.Hosts}
	switch {
	case source.Env != "":
		s.From = "variable " + source.Env
		s.value = func(context.Context) (string, error) {
			if os.Getenv(source.Env) == "" {
				return "", hint.With(fmt.Errorf("the variable %s is not set", source.Env),
					"set it where halter starts, or store the value: halter secret set %s", name)
			}
			return clean([]byte(os.Getenv(source.Env)))
		}
	case source.File != "":
		s.From = "file " + source.File
		s.value = func(context.Context) (string, error) {
			path, err := v.home.Resolve(source.File)
			if err != nil {
				return "", err
			}
			data, err := textfile.ReadAtMost(path, MaxSize)
			if err != nil {
				return "", hint.With(err, "restore the file, or store the value: halter secret set %s", name)
			}
			return clean(data)
		}
	default:
		s.From = "command " + strings.Join(source.Command, " ")
		s.value = func(ctx context.Context) (string, error) {
			c := v.commands[name]
			if c == nil || !slices.Equal(c.argv, source.Command) {
				return "", hint.With(errors.New("its command changed after halter started"), "restart halter")
			}
			return c.output(ctx, v.home)
		}
	}
	return s
}

// A command makes a short-lived token, such as `gh auth token`.
type command struct {
	argv     []string
	lifetime time.Duration

	lock    *semaphore.Weighted // held while value and expires are used, so that parallel calls share one run
	value   string
	expires time.Time
	// latest is a copy of value that can be read while the command runs.
	latest atomic.Pointer[string]
}

func newCommand(source config.Secret) *command {
	return &command{argv: source.Command, lifetime: cmp.Or(time.Duration(source.Lifetime), defaultLifetime), lock: semaphore.NewWeighted(1)}
}

func (c *command) output(ctx context.Context, home config.Home) (string, error) {
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer c.lock.Release(1)
	// Use the wall clock: the monotonic clock stops while a laptop sleeps, but tokens still expire.
	now := time.Now().Round(0)
	if now.Before(c.expires) {
		return c.value, nil
	}
	value, err := c.run(ctx, home)
	if err != nil {
		return "", hint.With(fmt.Errorf("its command failed: %w", err), "run it to see why: %s", printable.Words(c.argv))
	}
	c.value, c.expires = value, now.Add(c.lifetime)
	c.latest.Store(&value)
	return value, nil
}

// run runs the command. It discards stderr, which may hold the token.
func (c *command) run(ctx context.Context, home config.Home) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	program := c.argv[0]
	if filepath.Base(program) != program {
		var err error
		if program, err = home.Resolve(program); err != nil {
			return "", err
		}
	}
	var stdout capped
	cmd := exec.CommandContext(ctx, program, c.argv[1:]...)
	// Don't run in the current folder: that is often the workspace, where a model can write.
	cmd.Dir, cmd.Stdout, cmd.WaitDelay = filepath.Dir(home.Config), &stdout, time.Second
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) && len(stdout) <= MaxSize {
		return "", cmp.Or(ctx.Err(), err)
	}
	return clean(stdout)
}

// capped is a writer that fails once it holds more than the largest secret.
type capped []byte

func (c *capped) Write(p []byte) (int, error) {
	if *c = append(*c, p...); len(*c) > MaxSize {
		return 0, errors.New("too much output")
	}
	return len(p), nil
}

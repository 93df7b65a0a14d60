package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/printable"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func canPrompt() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) }

var stdin = sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(os.Stdin) })

// interruptible waits for a read from the terminal, or for ctx to end.
func interruptible[T any](ctx context.Context, read func() (T, error)) (none T, err error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := read()
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// consent returns nil if the person agrees to do something, here or by --yes.
func consent(ctx context.Context, yes bool, doing string) error {
	if yes {
		return nil
	} else if !canPrompt() {
		return hint.With(fmt.Errorf("to %s needs your consent, and nothing was changed", doing), "run the command again with --yes")
	}
	fmt.Fprintf(os.Stderr, "%s%s? [y/N] ", strings.ToUpper(doing[:1]), printable.Line(doing[1:]))
	line, err := interruptible(ctx, func() (string, error) { return stdin().ReadString('\n') })
	if err != nil { // Ctrl-C and Ctrl-D leave the cursor behind the question
		fmt.Fprintln(os.Stderr)
	}
	if !isYes(line) {
		return errors.New("nothing was changed")
	}
	return nil
}

// askHidden reads a line from the terminal without showing it.
func askHidden(ctx context.Context, prompt string) ([]byte, error) {
	fd := int(os.Stdin.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(os.Stderr, prompt+": ")
	defer fmt.Fprintln(os.Stderr)
	typed, err := interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	return typed, errors.Join(err, term.Restore(fd, before))
}

// progressBar shows a step as a spinner, and as a bar once its size is known. A quick step shows nothing.
func progressBar(step string) (report func(done, total int64), end func()) {
	const beat = 150 * time.Millisecond
	var mu sync.Mutex
	done, total := int64(0), int64(-1)
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		var bar *progressbar.ProgressBar
		var size int64
		for ticks := time.Tick(beat); ; {
			select {
			case <-stop:
				if bar != nil {
					fmt.Fprint(os.Stderr, "\r\x1b[K")
				}
				return
			case <-ticks:
			}
			mu.Lock()
			d, t := done, total
			mu.Unlock()
			if t <= 0 {
				t = -1
			}
			if bar == nil || t != size {
				bar, size = progressbar.NewOptions64(t,
					progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(printable.Line(step)),
					progressbar.OptionShowBytes(t > 0), progressbar.OptionSetWidth(25), progressbar.OptionUseANSICodes(true),
					progressbar.OptionSpinnerType(14), progressbar.OptionSetSpinnerChangeInterval(0),
				), t
			}
			if t < 0 {
				_ = bar.Add(1)
			} else {
				_ = bar.Set64(min(d, t-1))
			}
		}
	}()
	report = func(d, t int64) {
		mu.Lock()
		defer mu.Unlock()
		done, total = d, t
	}
	return report, func() { close(stop); <-stopped }
}

func isYes(line string) bool {
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}

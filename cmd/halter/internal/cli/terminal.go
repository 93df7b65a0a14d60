package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func canPrompt() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) }

var stdin = sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(os.Stdin) })

type typedLine struct {
	text string
	err  error
}

// awaitedLine is the read that is under way, or nil. A read cannot be stopped, so one that a prompt has given up on
// passes to the next prompt.
var awaitedLine chan typedLine

// nextLine returns where the next line of stdin arrives. Whoever receives it must call takeLine.
func nextLine() <-chan typedLine {
	if awaitedLine == nil {
		line := make(chan typedLine, 1)
		go func() {
			text, err := stdin().ReadString('\n')
			line <- typedLine{text, err}
		}()
		awaitedLine = line
	}
	return awaitedLine
}

func takeLine() { awaitedLine = nil }

// readLine waits for a line of stdin, or for ctx to end.
func readLine(ctx context.Context) (string, error) {
	select {
	case line := <-nextLine():
		takeLine()
		return line.text, line.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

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

// readStdin returns all of stdin, up to a limit, as text.
func readStdin(ctx context.Context, limit int64) (string, error) {
	data, err := interruptible(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, limit+1)) })
	if err != nil {
		return "", err
	} else if int64(len(data)) > limit {
		return "", fmt.Errorf("stdin is larger than the limit of %d KiB", limit>>10)
	}
	text, _, err := textfile.Decode(data)
	return text, err
}

// typeAhead is how long halter discards input before it asks a question. Those lines were typed before the
// person saw the question, so they are not an answer.
const typeAhead = 50 * time.Millisecond

// consent returns nil if the person agrees to an action, at a prompt or with --yes. The action is given as the
// subject of a sentence, such as "installing", and as the question, such as "install it as shown".
func consent(ctx context.Context, yes bool, subject, doing string) error {
	if yes {
		return nil
	} else if !canPrompt() {
		return hint.With(fmt.Errorf("%s needs your consent, and nothing was changed", subject), "run the command again with --yes")
	}
	var asked atomic.Bool
	question := time.AfterFunc(typeAhead, func() {
		asked.Store(true)
		fmt.Fprintf(os.Stderr, "%s%s? [y/N] ", strings.ToUpper(doing[:1]), printable.Line(doing[1:]))
	})
	defer question.Stop()
	line, err := readLine(ctx)
	for err == nil && !asked.Load() {
		line, err = readLine(ctx)
	}
	if err != nil { // Ctrl-C and Ctrl-D leave the cursor on the question's line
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

func isYes(line string) bool {
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}

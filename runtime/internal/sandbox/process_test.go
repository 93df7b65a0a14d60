package sandbox

import (
	"bytes"
	"context"
	"errors"
	"net"
	"path"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// A pipeConn stands for an engine that has nothing to say.
type pipeConn struct{ net.Conn }

func (c pipeConn) Remove() error { return c.Close() }

func (pipeConn) Stderr() string { return "" }

// lying returns a sandbox whose shim answers every request with the same bytes.
func lying(t *testing.T, dir string, reply []byte) *Sandbox {
	ours, theirs := net.Pipe()
	shim, err := protocol.ShimSession(theirs)
	testenv.Must(t, err)
	go func() {
		for {
			stream, err := shim.AcceptStream()
			if err != nil {
				return
			}
			_, _ = stream.Write(reply)
			stream.Close()
		}
	}()
	s := NewPool(Options{Dir: dir}).Sandbox(Spec{})
	in := &instance{pool: s.pool, spec: s.spec, ready: make(chan struct{}), layout: &layout{}, commands: 1}
	in.conn, in.ports = pipeConn{ours}, newPortForwarder(s, in)
	in.ctx, in.end = context.WithCancelCause(s.pool.ctx)
	in.session, err = protocol.HarnessSession(ours)
	testenv.Must(t, err)
	close(in.ready)
	s.current = in
	t.Cleanup(func() { in.session.Close(); s.pool.Close() })
	return s
}

func frames(kindsAndPayloads ...any) []byte {
	var all bytes.Buffer
	for i := 0; i < len(kindsAndPayloads); i += 2 {
		_ = protocol.Write(&all, kindsAndPayloads[i].(protocol.Kind), []byte(kindsAndPayloads[i+1].(string)))
	}
	return all.Bytes()
}

func FuzzShimReplies(f *testing.F) {
	f.Add(frames(protocol.KindStdout, "out\xff", protocol.KindStderr, "err", protocol.KindExit, `{"Code":1,"Dir":"/tmp","OutOfMemory":true}`), false)
	f.Add(frames(protocol.KindExit, `{"Error":"\u001b[2J","Dir":"../.."}`), false)
	f.Add(frames(protocol.KindExit, `{"Code":"0"}`), false)
	f.Add(frames(protocol.KindStdout, strings.Repeat("x", protocol.MaxReply+1)), false)
	f.Add([]byte{byte(protocol.KindStdout), 0xff, 0xff, 0xff, 0xff}, false)
	f.Add(frames(protocol.KindStarted, `{"PID":7}`, protocol.KindStdout, "out", protocol.KindExit, `{}`), true)
	f.Add(frames(protocol.KindStarted, `{"PID":1}`), true)
	f.Add(frames(protocol.KindExit, `{}`), true)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, reply []byte, background bool) {
		var shell Shell
		result, err := shell.Bash(t.Context(), lying(t, dir, reply), arguments("true", "run_in_background", background), func(string) {})
		switch {
		case err != nil && (errors.Is(err, ErrClosed) || strings.Contains(err.Error(), "\x1b")):
			t.Errorf("the error is %q", err)
		case err != nil:
		case !utf8.ValidString(result.Text) || strings.Contains(result.Text, "\x00") || utf8.RuneCountInString(result.Text) > maxInline+2000:
			t.Errorf("the text is %q", result.Text)
		case shell.Dir != "" && !path.IsAbs(shell.Dir):
			t.Errorf("the directory is %q", shell.Dir)
		case background && (strings.HasSuffix(result.Text, "-- -1") || strings.HasSuffix(result.Text, "-- -0")):
			t.Errorf("it advises %q", result.Text)
		case !background && !result.Failed && !hasExit(reply):
			t.Error("a command that did not end is a success")
		}
	})
}

func hasExit(reply []byte) bool {
	for frames := (protocol.Reader{From: bytes.NewReader(reply), Limit: protocol.MaxReply}); ; {
		if kind, _, err := frames.Next(); err != nil || kind == protocol.KindExit {
			return err == nil
		}
	}
}

package sandboxed

import (
	"bytes"
	"sync"
)

// keptBytes is how much of a server's standard error is kept for its failures.
const keptBytes = 4000

// lastLines keeps the end of what is written to it.
type lastLines struct {
	mu   sync.Mutex
	text []byte
	cut  bool
}

func (l *lastLines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	if excess := len(l.text) - keptBytes; excess > 0 {
		l.text, l.cut = l.text[:copy(l.text, l.text[excess:])], true
	}
	return len(p), nil
}

// String leaves out a line whose start is lost. That line could end with a part of a secret, which no scrubber would know.
func (l *lastLines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.cut {
		return string(l.text)
	}
	_, whole, _ := bytes.Cut(l.text, []byte("\n"))
	return "...\n" + string(whole)
}

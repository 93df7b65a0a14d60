package main

import "io"

// stream copies what the harness sends to the standard input of a streaming command, and closes that input when the
// harness closes the stream.
func (p *pipes) stream(from io.Reader) {
	_, _ = io.Copy(p.stdin, from)
	p.stdin.Close()
}

package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// MaxConnections bounds the connections that one sandbox has open to the proxy.
const MaxConnections = 256

// Harness starts the harness's end of a session.
func Harness(conn io.ReadWriteCloser) (*yamux.Session, error) {
	return yamux.Client(&joined{ReadWriteCloser: &pingless{ReadWriteCloser: conn}}, config())
}

// Shim starts the shim's end of a session.
func Shim(conn io.ReadWriteCloser) (*yamux.Session, error) {
	return yamux.Server(&joined{ReadWriteCloser: conn}, config())
}

func config() *yamux.Config {
	c := yamux.DefaultConfig()
	c.LogOutput = io.Discard
	// An idle sandbox costs nothing and survives a laptop's sleep. The harness sets its own deadlines.
	c.EnableKeepAlive = false
	c.StreamOpenTimeout = 0
	c.ConnectionWriteTimeout = 30 * time.Second
	return c
}

// Of yamux's frames.
const (
	headerSize         = 12
	typeData, typePing = 0, 2
)

// pingless ends a connection that carries a ping. The shim sends none, and yamux would start a
// goroutine for each, without bound.
type pingless struct {
	io.ReadWriteCloser
	header []byte
	body   int64 // how much of one is still to come
}

func (c *pingless) Read(p []byte) (int, error) {
	n, err := c.ReadWriteCloser.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		skip := min(c.body, int64(len(rest)))
		c.body, rest = c.body-skip, rest[skip:]
		take := min(headerSize-len(c.header), len(rest))
		if c.header, rest = append(c.header, rest[:take]...), rest[take:]; len(c.header) < headerSize {
			break
		}
		switch c.header[1] {
		case typePing:
			return 0, errors.New("the shim sent a ping")
		case typeData:
			c.body = int64(binary.BigEndian.Uint32(c.header[8:]))
		}
		c.header = c.header[:0]
	}
	return n, err
}

// joined writes a yamux header and its body together. An engine relays each write through
// several processes, so the number of writes sets the time that a short command takes.
type joined struct {
	io.ReadWriteCloser
	held []byte
}

func (j *joined) Write(p []byte) (int, error) {
	if len(j.held) > 0 {
		_, err := j.ReadWriteCloser.Write(append(j.held, p...))
		j.held = j.held[:0]
		return len(p), err
	}
	if len(p) == headerSize && p[1] == typeData && binary.BigEndian.Uint32(p[8:]) > 0 {
		if j.held == nil {
			j.held = make([]byte, 0, headerSize+HeaderSize+MaxReply)
		}
		j.held = append(j.held, p...)
		return len(p), nil
	}
	return j.ReadWriteCloser.Write(p)
}

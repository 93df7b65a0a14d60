package protocol

import (
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// MaxConnections bounds the connections that one sandbox has open to the harness.
const MaxConnections = 256

// HarnessSession starts the harness's end of a session.
func HarnessSession(conn io.ReadWriteCloser) (*yamux.Session, error) {
	return yamux.Client(&coalescer{ReadWriteCloser: &pingless{ReadWriteCloser: conn}}, config())
}

// ShimSession starts the shim's end of a session.
func ShimSession(conn io.ReadWriteCloser) (*yamux.Session, error) {
	return yamux.Server(&coalescer{ReadWriteCloser: conn}, config())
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

// The layout of yamux's frames.
const (
	headerSize                     = 12
	typeData, typeWindow, typePing = 0, 1, 2
	flagOpen, flagAccept           = 1, 2
)

// pingless fails a connection that carries a ping. The shim sends no pings, and yamux would start a goroutine for each
// one without any limit.
type pingless struct {
	io.ReadWriteCloser
	header []byte
	body   int64 // bytes of the current frame's body that are still to come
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

// coalescer joins yamux's small writes. An engine relays each write through several processes, so the number of writes
// decides how long a short command takes.
//
// A header is held until its body is written. A frame that opens or accepts a stream is held until the next write, so
// whoever opens a stream must write first.
type coalescer struct {
	io.ReadWriteCloser
	held     []byte
	bodyNext bool
}

// maxHeld is well below the 256 streams that yamux opens without hearing that they were accepted.
const maxHeld = 32 * headerSize

func (j *coalescer) Write(p []byte) (int, error) {
	var hold bool
	if !j.bodyNext && len(p) == headerSize {
		flags, length := binary.BigEndian.Uint16(p[2:]), binary.BigEndian.Uint32(p[8:])
		j.bodyNext = p[1] == typeData && length > 0
		hold = j.bodyNext || p[1] == typeWindow && length == 0 && (flags == flagOpen || flags == flagAccept) && len(j.held) < maxHeld
	} else {
		j.bodyNext = false
	}
	if j.held = append(j.held, p...); hold {
		return len(p), nil
	}
	_, err := j.ReadWriteCloser.Write(j.held)
	j.held = j.held[:0]
	return len(p), err
}

package wire

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// MaxConnections bounds the connections that one sandbox has open to the proxy.
const MaxConnections = 256

// Harness starts the harness's end of a session.
func Harness(conn io.ReadWriteCloser) (*yamux.Session, error) {
	return yamux.Client(&joined{ReadWriteCloser: conn}, config())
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

// joined writes a yamux header and its body together. An engine relays each write through
// several processes, so the number of writes sets the time that a short command takes.
type joined struct {
	io.ReadWriteCloser
	held []byte
}

func (j *joined) Write(p []byte) (int, error) {
	const headerSize, typeData = 12, 0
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

package protocol

import (
	"encoding/json"
	"fmt"
	"io"
)

// The kinds of frame that concern the network. One of the first five begins each stream that the shim opens.
const (
	KindProxy     Kind = iota + 64 // empty; a connection to the HTTP proxy follows
	KindConnect                    // Address, answered by an empty KindAnswer if it is allowed; the connection follows
	KindLookUp                     // a host's name, answered by its granted ports
	KindListening                  // those of Ports.Shown that have a server, answered by whether the host shows them all
	KindGit                        // empty; a KindRun with a GitCommand follows
	KindPorts                      // Ports, from the harness, answered once they apply
	KindVisit                      // a port, from the harness; a connection to the sandbox's server at that port follows
	KindAnswer
)

// An Address is what a program in the sandbox connects to. Host is a name or an IP address.
type Address struct {
	Host string
	Port int
}

// Ports says which ports of the loopback interface cross the sandbox's boundary.
type Ports struct {
	// Host lists the granted ports of the host's loopback.
	Host []int `json:",omitempty"`
	// Shown lists the ports of the sandbox that show on the host's loopback.
	Shown []int `json:",omitempty"`
}

// A GitCommand is what git asks of its SSH program. It is answered by KindStarted, after which the stream carries the
// command's input unframed, and then by output and a GitExit. A command that does not start gets only the GitExit.
type GitCommand struct {
	Address
	User, Command string
	Protocol      string `json:",omitempty"` // the value of GIT_PROTOCOL
}

// GitExit is the last frame of a GitCommand, and has the kind KindExit.
type GitExit struct {
	Code  int
	Error string `json:",omitempty"`
	// OwnSSH is set if the host is granted without a key, so that the sandbox's own ssh may try.
	OwnSSH bool `json:",omitempty"`
}

// Receive reads one small frame of JSON, which must be of the given kind. It reads nothing beyond the frame.
func Receive(r io.Reader, kind Kind, message any) error {
	got, payload, err := (&Reader{From: r, Limit: MaxReply}).Next()
	if err != nil {
		return err
	} else if got != kind {
		return fmt.Errorf("a frame is of kind %d, not %d", got, kind)
	}
	return json.Unmarshal(payload, message)
}

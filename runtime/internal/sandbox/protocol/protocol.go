// Package protocol defines the messages between the harness and the shim.
//
// The shim's standard input and output carry one yamux session. The harness opens a stream for
// each request and sends frames on it: a kind, a length and a payload. It cancels a command by
// closing its half of the stream. The streams that the shim opens concern the network.
package protocol

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

// Version changes whenever a shim and a harness from different builds would misread each other.
const Version = 2

// Scratch is a small folder in every sandbox for the shim's own files.
const Scratch = "/.halter/run"

// Volume is the path at which a volume pod mounts its volume.
const Volume = "/.halter/volume"

// Folders of a volume.
const (
	WorkspaceFolder = "workspace"
	CopiesFolder    = "copies" // emptied at set-up
	OwnFolder       = "own"    // the shim, and the files of Setup.VolumeFiles
)

// ShimThreads is how many threads the shim itself may use, on top of a sandbox's limit on processes.
const ShimThreads = 16

// Kind says what a frame holds.
type Kind byte

// The kinds of frame. The harness sends the first four.
const (
	KindSetup   Kind = iota + 1 // Setup, answered by Ready
	KindRun                     // Run, answered by Started if asked for, then output, then Exit
	KindStdin                   // all of a command's input, straight after its Run
	KindSuspend                 // empty, and not answered
	KindReady
	KindStarted
	KindStdout
	KindStderr
	KindExit
	KindFiles // sent both ways with the shim of a volume pod; package files defines the payload
)

// Limits on a frame's payload.
const (
	MaxRequest = 64 << 20 // from the harness
	MaxReply   = 32 << 10 // from the shim
	HeaderSize = 5
)

// Setup is the first request. It is sent on the stream so that the engine never stores any of it.
type Setup struct {
	Env    []string // These override the image's variables.
	Path   []string // folders to add to the end of PATH
	Proxy  bool
	CACert []byte
	// TCP adds to Proxy what programs need that do not use it: names, and connections to any host and port.
	TCP   bool  `json:",omitempty"`
	Ports Ports `json:",omitzero"`
	// GitSSH makes git ask the harness for its SSH connections.
	GitSSH bool `json:",omitempty"`
	// PathFirst lists folders to put at the start of PATH.
	PathFirst []string `json:",omitempty"`
	// GitConfig holds settings for git, which a repository's config and the home folder's override.
	GitConfig string `json:",omitempty"`
	// Dotfiles holds the text of files to write, by their absolute paths.
	Dotfiles map[string]string `json:",omitempty"`
	// Start is a folder that the shim tries to enter.
	Start string `json:",omitempty"`
	// Mounts are what the engine was asked to mount. The shim runs nothing unless they all hold.
	Mounts []Mount `json:",omitempty"`
	// Limits that the engine cannot enforce, which the shim enforces as well as it can. Zero means no limit.
	Memory    int64
	Processes int
	// VolumeFiles holds files for sandboxes to mount, by name. If it is set, the shim runs no commands, and serves the
	// files of Volume on every later stream.
	VolumeFiles map[string]string `json:",omitempty"`
}

// A Mount is a path of the sandbox at which a file or folder of the host shows.
type Mount struct {
	Path     string
	Writable bool `json:",omitempty"`
}

// MountLost begins what the shim says of a missing mount: in Ready, or on its standard error just before it exits.
const MountLost = "the engine has dropped the mount at"

// Ready answers Setup.
type Ready struct {
	Version int
	Error   string `json:",omitempty"`
	// StartClosed is set if Setup.Start cannot be entered, because the image closes a folder above it to the user.
	StartClosed bool `json:",omitempty"`
}

// Run asks the shim to run a command in a new process session.
type Run struct {
	Argv  []string `json:",omitempty"`
	Dir   string
	Stdin bool `json:",omitempty"`
	// Script is run by the shell in place of Argv. Its standard error joins its standard output,
	// and if Dir is gone it starts in Fallback.
	Script   string `json:",omitempty"`
	Fallback string `json:",omitempty"`
	Announce bool   `json:",omitempty"` // send Started
	// Streaming makes the rest of the stream the command's input, without frames. Closing the stream then ends the input,
	// and not the command.
	Streaming bool `json:",omitempty"`
}

// Started names the process group of a command.
type Started struct{ PID int }

// Exit is the last frame of a command.
type Exit struct {
	Code  int    // 128 + the signal's number if a signal ended the command
	Error string `json:",omitempty"` // why the command could not be started
	Dir   string `json:",omitempty"` // where a script ended

	DirGone        bool `json:",omitempty"` // the script started in Fallback
	OutOfMemory    bool `json:",omitempty"`
	OutOfProcesses bool `json:",omitempty"`
	Cleared        bool `json:",omitempty"` // all other processes were ended to make room for this one
	Lingering      bool `json:",omitempty"` // a process that it left behind still holds its output
}

// FillHeader fills in the header of a frame whose payload is already at frame[HeaderSize:].
func FillHeader(kind Kind, frame []byte) []byte {
	frame[0] = byte(kind)
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-HeaderSize))
	return frame
}

// Write sends a frame, with one call to w.
func Write(w io.Writer, kind Kind, payload []byte) error {
	_, err := w.Write(FillHeader(kind, append(make([]byte, HeaderSize, HeaderSize+len(payload)), payload...)))
	return err
}

// Send sends a message as a frame of JSON.
func Send(w io.Writer, kind Kind, message any) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return Write(w, kind, payload)
}

// Reader reads frames of at most Limit bytes.
type Reader struct {
	From  io.Reader
	Limit int
	buf   []byte
}

// Next returns the next frame. Its payload is valid until the next call.
func (r *Reader) Next() (Kind, []byte, error) {
	var header [HeaderSize]byte
	if _, err := io.ReadFull(r.From, header[:]); err != nil {
		return 0, nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if size > int64(r.Limit) {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, r.Limit)
	}
	if size > int64(cap(r.buf)) {
		r.buf = make([]byte, size)
	}
	if _, err := io.ReadFull(r.From, r.buf[:size]); err != nil {
		return 0, nil, err
	}
	return Kind(header[0]), r.buf[:size], nil
}

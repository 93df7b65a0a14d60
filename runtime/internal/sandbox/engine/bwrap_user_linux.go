package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
)

// The shim needs a capability in the sandbox's network namespace to listen on ports below 1024. If bubblewrap maps the
// user itself, it moves the shim to a second user namespace, whose capabilities do not count there. So halter writes
// the map, while bubblewrap waits.

// userMapArguments name the files of [userMap.files].
var userMapArguments = []string{"--unshare-user", "--info-fd", "3", "--userns-block-fd", "4"}

// A userMap holds the two pipes over which bubblewrap names its child, and then waits for the child's map.
type userMap struct{ info, infoWriter, block, blockWriter *os.File }

func newUserMap() (m userMap, err error) {
	if m.info, m.infoWriter, err = os.Pipe(); err == nil {
		m.block, m.blockWriter, err = os.Pipe()
	}
	return m, err
}

func (m userMap) files() []*os.File { return []*os.File{m.infoWriter, m.block} }

// close lets bubblewrap go on.
func (m userMap) close() {
	for _, file := range []*os.File{m.info, m.infoWriter, m.block, m.blockWriter} {
		_ = file.Close()
	}
}

// write makes halter's own user appear as inside. It is called once bubblewrap has started.
func (m userMap) write(ctx context.Context, inside User) error {
	_ = m.infoWriter.Close()
	defer context.AfterFunc(ctx, func() { _ = m.info.Close() })()
	var child struct {
		PID int `json:"child-pid"`
	}
	if json.NewDecoder(m.info).Decode(&child) != nil {
		return context.Cause(ctx) // If bubblewrap has failed, its standard error says why.
	}
	write := func(name, text string) error {
		return os.WriteFile(fmt.Sprintf("/proc/%d/%s", child.PID, name), []byte(text), 0)
	}
	return cmp.Or(
		write("uid_map", fmt.Sprintf("%d %d 1\n", inside.UID, os.Geteuid())),
		write("setgroups", "deny\n"),
		write("gid_map", fmt.Sprintf("%d %d 1\n", inside.GID, os.Getegid())),
	)
}

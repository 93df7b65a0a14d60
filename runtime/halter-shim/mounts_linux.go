package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// guardMounts checks that the engine has made the mounts, and ends the sandbox if one of them is lost later. Some
// versions of Docker Desktop drop a mount that lies in another, at the start or about a second afterwards. Linux also
// drops a mount when the host replaces the file under it.
func guardMounts(mounts []protocol.Mount) error {
	table, err := os.Open("/proc/self/mountinfo")
	if err != nil {
		return err
	}
	changes, err := table.SyscallConn()
	if err != nil {
		return err
	}
	// No command can reach a path below a folder that is closed to it, as /root is in many images.
	mounts = slices.DeleteFunc(mounts, func(m protocol.Mount) bool { return errors.Is(unix.Access(m.Path, unix.F_OK), unix.EACCES) })
	if err := checkMounts(mounts); err != nil {
		return err
	}
	go func() {
		// The kernel wakes a reader of the table at each change. gVisor does not, but there no one else can change the mounts.
		_ = changes.Read(func(uintptr) bool {
			if err := checkMounts(mounts); err != nil {
				fmt.Fprintln(os.Stderr, err)
				os.Exit(1)
			}
			return false
		})
	}()
	return nil
}

func checkMounts(mounts []protocol.Mount) error {
	for _, m := range mounts {
		var stat unix.Statx_t
		err := unix.Statx(unix.AT_FDCWD, m.Path, 0, unix.STATX_TYPE, &stat)
		// gVisor, and Linux before 5.8, cannot tell whether a path is a mount. There only the access is checked.
		missing := stat.Attributes_mask&^stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
		if err != nil && !errors.Is(err, unix.ENOSYS) || missing || !m.Writable && unix.Access(m.Path, unix.W_OK) == nil {
			return fmt.Errorf("%s %.200q", protocol.MountLost, m.Path)
		}
	}
	return nil
}

package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// harden puts the shim out of reach of the commands, which run as the same user.
func harden(args []string) error {
	if err := dropPrivileges(args[min(1, len(args)):]); err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	withholdFiles()
	// This blocks ptrace and /proc/1/fd, through which a command could pose as the shim.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("refuse tracing: %w", err)
	}
	if err := filterSyscalls(); err != nil {
		return fmt.Errorf("filter system calls: %w", err)
	}
	// Catch and drop all signals. If they were ignored instead, every command would inherit that.
	signal.Notify(make(chan os.Signal, 1))
	runtime.GOMAXPROCS(1) // goroutines then hand over to each other without waking a thread
	reserveThreads(10)
	return nil
}

// withholdFiles keeps commands from inheriting open files. Bubblewrap passes on a pipe of its own, and any file that
// halter itself inherited.
func withholdFiles() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// dropPrivileges switches from root to the user, if one is given as UID:GID. Of the capabilities that the engine gave the
// shim, it keeps only the one to listen on low ports, which commands do not inherit.
func dropPrivileges(user []string) error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil || sets[0].Permitted == 0 && len(user) == 0 {
		return err
	}
	for capability := uintptr(0); ; capability++ {
		bounded, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
		if err != nil { // The kernel has no more capabilities.
			break
		} else if bounded == 1 {
			// AppArmor may deny this. No program can gain a capability even then, because of no_new_privs.
			_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0)
		}
	}
	if len(user) > 0 {
		var uid, gid int
		if _, err := fmt.Sscanf(user[0], "%d:%d", &uid, &gid); err != nil {
			return err
		}
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1, 0); errno != 0 {
			return errno
		}
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid)); err != nil {
			return err
		}
	}
	// Emptying the inheritable set empties the ambient set too.
	kept := sets[0].Permitted & (1 << unix.CAP_NET_BIND_SERVICE)
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return errno
	}
	return nil
}

// reserveThreads starts idle threads for Go's scheduler. Go dies if it cannot start a thread that it needs, which would
// happen once a command had used up the limit on processes.
func reserveThreads(n int) {
	var locked sync.WaitGroup
	locked.Add(n)
	for range n {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

// filterSyscalls installs a seccomp filter for the shim and everything that it starts. Docker's own filter covers most
// of these calls, but Podman's allows user namespaces and bubblewrap has no filter. In a user namespace a command could
// remove the mounts that protect paths, and then rename those paths.
func filterSyscalls() error {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("there is no filter for %s", runtime.GOARCH)
	}
	const (
		numberAt, archAt, firstArgumentAt = 0, 4, 16 // in struct seccomp_data
		x32                               = 0x40000000
	)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skip := func(test uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse}
	}
	fail := func(errno unix.Errno) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}

	// The 32-bit conventions number their calls differently, so they are refused whole.
	program := []unix.SockFilter{
		load(archAt), skip(unix.BPF_JEQ, arch, 1, 0), fail(unix.ENOSYS),
		load(numberAt), skip(unix.BPF_JGE, x32, 0, 1), fail(unix.ENOSYS),
	}
	// ENOSYS makes programs fall back to older calls. For example, clone3, whose flags a filter cannot read, becomes clone.
	for _, call := range []uint32{
		unix.SYS_CLONE3, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF,
		unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_IO_URING_SETUP, unix.SYS_SYSLOG,
	} {
		program = append(program, skip(unix.BPF_JEQ, call, 0, 1), fail(unix.ENOSYS))
	}
	program = append(program,
		// A virtual machine's sockets to its host belong to no network namespace.
		skip(unix.BPF_JEQ, unix.SYS_SOCKET, 0, 4),
		load(firstArgumentAt), skip(unix.BPF_JEQ, unix.AF_VSOCK, 0, 1), fail(unix.EAFNOSUPPORT), allow,

		skip(unix.BPF_JEQ, unix.SYS_CLONE, 1, 0), skip(unix.BPF_JEQ, unix.SYS_UNSHARE, 0, 3),
		load(firstArgumentAt), skip(unix.BPF_JSET, unix.CLONE_NEWUSER, 0, 1), fail(unix.EPERM), allow,
	)

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return errno
	}
	if thread != 0 {
		return fmt.Errorf("thread %d did not take the filter", thread)
	}
	return nil
}

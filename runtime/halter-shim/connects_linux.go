package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// proceed is the verdict that lets a call of connect run as the program made it.
const proceed = ^syscall.Errno(0)

// These are the structures of seccomp_unotify(2).
type (
	notification struct {
		id           uint64
		pid, flags   uint32
		number, arch uint32
		pointer      uint64
		args         [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
	addedFile struct {
		id                              uint64
		flags, source, target, newFlags uint32
	}
)

// A connectWatcher hears from the kernel of each call of connect in the sandbox, and holds the call until it has a verdict.
// Only thus can the shim learn of a port that nobody granted, or of an address that was not looked up.
type connectWatcher struct {
	file *os.File
	fd   uintptr
	// replacing is held while a socket is replaced. That blocks a thread, and the shim has few.
	replacing sync.Mutex

	mu sync.Mutex
	// recent holds the inodes of the latest sockets that were routed. Some programs call connect again to learn its outcome.
	recent [64]uint64
	next   int
}

// watchConnects returns nil if the kernel cannot report calls, or will not let the shim read their arguments.
func watchConnects() *connectWatcher {
	if scope := readSmall("/proc/sys/kernel/yama/ptrace_scope"); scope >= "2" {
		return nil
	}
	// Calls of another architecture never come here, because the first filter fails them.
	const numberAt, fourthArgumentAt = 0, 40 // in struct seccomp_data
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: numberAt},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_CONNECT, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: fourthArgumentAt},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unwatched, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	// The last flag keeps signals from interrupting a call that is being routed. Linux has it since 5.19.
	for _, flags := range []uintptr{flags | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, flags} {
		if fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter))); errno == 0 {
			_ = unix.SetNonblock(int(fd), true)
			return &connectWatcher{file: os.NewFile(fd, "seccomp"), fd: fd}
		}
	}
	return nil
}

func (w *connectWatcher) ioctl(request uintptr, argument unsafe.Pointer) error {
	defer runtime.KeepAlive(w.file)
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, w.fd, request, uintptr(argument)); errno == 0 {
			return nil
		} else if errno != unix.EINTR {
			return errno
		}
	}
}

// serve asks route about each call that connects a TCP socket. A verdict is proceed, or else the call's result.
func (w *connectWatcher) serve(route func(*connectCall) syscall.Errno) {
	control, _ := w.file.SyscallConn()
	_ = control.Read(func(fd uintptr) (done bool) {
		for {
			// Receiving blocks even on a non-blocking file, and would then hold a thread.
			ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(ready, 0); err == nil && ready[0].Revents&(unix.POLLIN|unix.POLLERR) == 0 {
				return false
			}
			call := &connectCall{watcher: w}
			switch {
			case ready[0].Revents&unix.POLLIN == 0 || w.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call.notification)) != nil:
			case call.inspect():
				go func() { call.answer(route(call)) }()
			default:
				call.answer(proceed)
			}
		}
	})
}

// A connectCall is a call of connect that waits for its verdict.
type connectCall struct {
	notification
	watcher *connectWatcher
	to      netip.AddrPort
	inode   uint64
}

func (c *connectCall) answer(verdict syscall.Errno) {
	reply := response{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if verdict != proceed {
		reply.flags, reply.errno = 0, -int32(verdict)
	}
	_ = c.watcher.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // This fails if the program has been killed.
}

// socketIn returns the path of the call's socket in one of the process's folders in /proc.
func (c *connectCall) socketIn(folder string) string {
	return fmt.Sprintf("/proc/%d/%s/%d", c.pid, folder, int32(c.args[0]))
}

// inspect reads the call's arguments, and reports whether it begins a TCP connection.
func (c *connectCall) inspect() bool {
	var name [32]byte
	if n, err := unix.Getxattr(c.socketIn("fd"), "system.sockprotoname", name[:]); err != nil || !strings.Contains(string(name[:n]), "TCP") {
		return false
	}
	memory, err := unix.Open(fmt.Sprintf("/proc/%d/mem", c.pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(memory)
	raw := make([]byte, min(uint32(c.args[2]), unix.SizeofSockaddrInet6))
	const withoutTag = 1<<56 - 1 // On arm64 the top byte of a pointer may hold a tag.
	n, _ := unix.Pread(memory, raw, int64(c.args[1]&withoutTag))
	var socket unix.Stat_t
	if c.to = decodeAddress(raw[:max(n, 0)]); !c.to.IsValid() || c.to.Port() == 0 || unix.Stat(c.socketIn("fd"), &socket) != nil {
		return false
	}
	c.inode = socket.Ino
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	return !slices.Contains(c.watcher.recent[:], c.inode)
}

// remember lets further calls on the same socket proceed.
func (c *connectCall) remember() {
	w := c.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recent[w.next], w.next = c.inode, (w.next+1)%len(w.recent)
}

// replaceSocket puts one end of a new connection in the place of the program's socket, and returns the other end.
func (c *connectCall) replaceSocket() (*net.TCPConn, error) {
	c.watcher.replacing.Lock()
	defer c.watcher.replacing.Unlock()
	var position, flags int
	if _, err := fmt.Sscanf(readSmall(c.socketIn("fdinfo")), "pos: %d\nflags: %o", &position, &flags); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(localhost(0)[0]))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	theirs, err := dial(localhost(listener.Addr().(*net.TCPAddr).AddrPort().Port())[0])
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	ours, err := listener.AcceptTCP()
	if err != nil {
		return nil, err
	}
	control, _ := theirs.SyscallConn()
	_ = control.Control(func(fd uintptr) {
		added := addedFile{id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(fd), target: uint32(c.args[0]), newFlags: uint32(flags & unix.O_CLOEXEC)}
		if err = unix.SetNonblock(int(fd), flags&unix.O_NONBLOCK != 0); err == nil {
			err = c.watcher.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&added))
		}
	})
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return ours, nil
}

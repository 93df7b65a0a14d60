package main

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// unwatched is the unused fourth argument with which the shim calls connect. The kernel does not report such a call.
const unwatched = 0x68616c74

// localhost returns the addresses of that name.
func localhost(port uint16) []netip.AddrPort {
	return []netip.AddrPort{netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port), netip.AddrPortFrom(netip.IPv6Loopback(), port)}
}

// encodeAddress returns a struct sockaddr_in or sockaddr_in6.
func encodeAddress(at netip.AddrPort) (family int, raw []byte) {
	family, raw, offset := unix.AF_INET, make([]byte, unix.SizeofSockaddrInet4), 4
	if at.Addr().Is6() {
		family, raw, offset = unix.AF_INET6, make([]byte, unix.SizeofSockaddrInet6), 8
	}
	binary.NativeEndian.PutUint16(raw, uint16(family))
	binary.BigEndian.PutUint16(raw[2:], at.Port())
	copy(raw[offset:], at.Addr().AsSlice())
	return family, raw
}

// decodeAddress returns the address that connect would reach for a struct sockaddr. It is not valid unless it is of IP.
func decodeAddress(raw []byte) netip.AddrPort {
	var addr netip.Addr
	switch {
	case len(raw) >= unix.SizeofSockaddrInet4 && binary.NativeEndian.Uint16(raw) == unix.AF_INET:
		addr = netip.AddrFrom4([4]byte(raw[4:]))
	case len(raw) >= 24 && binary.NativeEndian.Uint16(raw) == unix.AF_INET6:
		addr = netip.AddrFrom16([16]byte(raw[8:])).Unmap()
	default:
		return netip.AddrPort{}
	}
	port := binary.BigEndian.Uint16(raw[2:])
	switch addr {
	case netip.IPv4Unspecified():
		return localhost(port)[0]
	case netip.IPv6Unspecified():
		return localhost(port)[1]
	}
	return netip.AddrPortFrom(addr, port)
}

// tryBind binds a socket and closes it again. That finds a server without connecting to it, which the server would notice.
func tryBind(at netip.AddrPort) error {
	family, raw := encodeAddress(at)
	// A child that is forked meanwhile would keep the socket until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if _, _, errno := unix.RawSyscall(unix.SYS_BIND, uintptr(fd), uintptr(unsafe.Pointer(&raw[0])), uintptr(len(raw))); errno != 0 {
		return errno
	}
	return nil
}

// dial connects to an address in the sandbox, without the detour through [network.route].
func dial(at netip.AddrPort) (*net.TCPConn, error) {
	family, raw := encodeAddress(at)
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	control, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	_ = file.SetDeadline(time.Now().Add(30 * time.Second))
	var failed error
	err = control.Write(func(fd uintptr) (done bool) {
		// A repeated call returns the outcome of the first.
		_, _, errno := unix.RawSyscall6(unix.SYS_CONNECT, fd, uintptr(unsafe.Pointer(&raw[0])), uintptr(len(raw)), unwatched, 0, 0)
		if errno == unix.EINPROGRESS || errno == unix.EALREADY || errno == unix.EINTR {
			return false
		} else if errno != 0 && errno != unix.EISCONN {
			failed = errno
		}
		return true
	})
	if err := cmp.Or(err, failed); err != nil {
		return nil, err
	}
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// dialServer connects to the first of the addresses at which a program of the sandbox listens, or returns nil.
func (n *network) dialServer(addresses []netip.AddrPort) *net.TCPConn {
	for _, at := range addresses {
		n.mu.Lock()
		standsIn := n.listeners[at] != nil
		n.mu.Unlock()
		if !standsIn {
			if server, err := dial(at); err == nil {
				return server
			}
		}
	}
	return nil
}

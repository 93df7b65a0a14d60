package mirror

import (
	"errors"

	"golang.org/x/sys/unix"
)

// An alarm tells that nothing has changed in some folders, at a cost that does not grow with them.
// One that is nil, or could not watch them all, never does.
type alarm struct {
	fd           int
	rung, broken bool
}

func newAlarm() *alarm {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return &alarm{fd: fd, rung: true, broken: err != nil}
}

// watch must come before the folder is read.
func (a *alarm) watch(folder string) {
	const changes = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	if a != nil && !a.broken {
		if _, err := unix.InotifyAddWatch(a.fd, folder, changes|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW); err != nil {
			a.close() // it may hold every watch that the user's programs can have
		}
	}
}

func (a *alarm) ring() {
	if a != nil {
		a.rung = true
	}
}

// quiet reports that nothing has changed since it was last called.
func (a *alarm) quiet() bool {
	if a == nil || a.broken {
		return false
	}
	rung := a.rung
	a.rung = false
	var events [4096]byte
	// A job that writes without end must not keep this going.
	for range 1024 {
		if _, err := unix.Read(a.fd, events[:]); err != nil {
			return !rung && errors.Is(err, unix.EAGAIN)
		}
		rung = true
	}
	return false
}

func (a *alarm) close() {
	if a != nil && !a.broken {
		_ = unix.Close(a.fd)
		a.broken = true
	}
}

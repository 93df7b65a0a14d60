package mirror

import (
	"errors"

	"golang.org/x/sys/unix"
)

// A watcher tells that nothing has changed in some folders, at a cost that does not grow with them.
// One that is nil, or could not watch them all, never does.
type watcher struct {
	fd              int
	changed, broken bool
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return &watcher{fd: fd, changed: true, broken: err != nil}
}

// watch must come before the folder is read.
func (w *watcher) watch(folder string) {
	const changes = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	if w != nil && !w.broken {
		if _, err := unix.InotifyAddWatch(w.fd, folder, changes|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW); err != nil {
			w.close() // it may hold every watch that the user's programs can have
		}
	}
}

func (w *watcher) markChanged() {
	if w != nil {
		w.changed = true
	}
}

// unchanged reports that nothing has changed since it was last called.
func (w *watcher) unchanged() bool {
	if w == nil || w.broken {
		return false
	}
	changed := w.changed
	w.changed = false
	var events [4096]byte
	// A job that writes without end must not keep this going.
	for range 1024 {
		if _, err := unix.Read(w.fd, events[:]); err != nil {
			return !changed && errors.Is(err, unix.EAGAIN)
		}
		changed = true
	}
	return false
}

func (w *watcher) close() {
	if w != nil && !w.broken {
		_ = unix.Close(w.fd)
		w.broken = true
	}
}

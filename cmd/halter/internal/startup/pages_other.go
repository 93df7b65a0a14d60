//go:build !linux

package startup

// ReleaseCode does nothing on this system.
func ReleaseCode() {}

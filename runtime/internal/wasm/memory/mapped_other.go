//go:build !linux

package memory

func newMapped(int) store { return nil }

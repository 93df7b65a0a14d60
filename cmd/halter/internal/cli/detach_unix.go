//go:build unix

package cli

import "syscall"

// detached keeps a process from ending with its terminal.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

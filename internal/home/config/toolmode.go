package config

import "fmt"

// The ways in which a model learns of the plugins' tools.
const (
	AllTools    = "all"    // it is given every tool
	SearchTools = "search" // it is given two tools, with which it finds and calls the others
)

// CheckToolMode returns an error unless mode is empty, [AllTools] or [SearchTools].
func CheckToolMode(mode string) error {
	if mode != "" && mode != AllTools && mode != SearchTools {
		return fmt.Errorf("%.40q is neither all nor search", mode)
	}
	return nil
}

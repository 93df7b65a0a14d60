//go:build !linux

package engine

import (
	"context"
	"errors"
)

// FindBwrap fails: bubblewrap is for Linux.
func FindBwrap(context.Context, string) (Engine, error) {
	return nil, errors.New("it runs only on Linux")
}

// EndOrphanedBwrap does nothing, since no bubblewrap can have been started.
func EndOrphanedBwrap(string) {}

//go:build !linux

package files

import (
	"errors"
	"os"
)

func openDirect(*os.File, string, int) (*os.File, error) { return nil, errors.ErrUnsupported }

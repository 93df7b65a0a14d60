//go:build !linux

package files

import (
	"errors"
	"io/fs"
	"os"
)

func lstatDirect(*os.File, string) (fs.FileInfo, error)  { return nil, errors.ErrUnsupported }
func openDirect(*os.File, string, int) (*os.File, error) { return nil, errors.ErrUnsupported }

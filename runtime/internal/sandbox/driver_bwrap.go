package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
)

func init() { drivers[engine.Bwrap] = driver{(*Pool).chooseBwrap, (*Pool).askHarnessToStop} }

var errNoImages = hint.With(errors.New("bubblewrap takes no image or runtime"), "set engine: docker or podman in the profile")

func (p *Pool) chooseBwrap(ctx context.Context, spec Spec) (choice, error) {
	if spec.needsContainer() {
		return choice{}, errNoImages
	}
	found, err := engine.FindBwrap(ctx, p.options.getenv("HALTER_BWRAP"))
	if err != nil {
		return choice{}, hint.With(fmt.Errorf("bubblewrap cannot be used: %w", err), "install bubblewrap (apt install bubblewrap), or set HALTER_BWRAP to the program")
	}
	return choice{engine: found}, nil
}

// askHarnessToStop writes to the FIFO in a sandbox's record. If the harness is dead, then so is the
// sandbox, and the FIFO cannot be opened.
func (p *Pool) askHarnessToStop(_ context.Context, info Info) error {
	if stop, err := os.OpenFile(filepath.Join(p.recordDir(info.ID), stopFile), os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _ = stop.Write([]byte{0})
		stop.Close()
	}
	return nil
}

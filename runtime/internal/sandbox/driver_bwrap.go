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

func init() { drivers[engine.Bwrap] = driver{(*Pool).chooseBwrap, (*Pool).removeBwrap} }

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

// removeBwrap asks a living harness to end its sandbox, by writing to the FIFO in the sandbox's record.
func (p *Pool) removeBwrap(_ context.Context, info Info) error {
	if info.State == stateOrphaned {
		engine.EndOrphanedBwrap(info.ID)
	} else if stop, err := os.OpenFile(filepath.Join(p.recordDir(info.ID), stopFile), os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _ = stop.Write([]byte{0})
		stop.Close()
	}
	return nil
}

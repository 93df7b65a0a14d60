package shells

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/halter/halter/internal/telemetry"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/exposure"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/memories"
	"github.com/halter/halter/runtime/internal/memories/mirror"
	"github.com/halter/halter/runtime/internal/sandbox"
)

// A Call is one call's use of a sandbox.
type Call struct {
	Key    Key
	Rights *grants.Rights
	// Used is told of all that the sandbox reaches while the call runs.
	Used *audit.Usage
	// Memories is how the call reads and changes /memories and /skills. UsesMemories is set if the
	// command is likely to touch them.
	Memories     memories.View
	UsesMemories bool

	span telemetry.Span
	// For a server, digest names the package that the call means to run, and tree is the folder of its installed files.
	digest, tree string
}

// Run lets run execute a command in the call's sandbox. It returns what became of the command's
// changes to memories and skills.
func (s *Shells) Run(ctx context.Context, c *Call, run func(*sandbox.Sandbox) error) (report Report, err error) {
	if telemetry.Tracing() {
		_, c.span = telemetry.Start(ctx, "sandbox command")
	}
	defer func() { callerr.EndSpan(c.span, err) }()
	sh, finish, err := s.begin(ctx, c)
	if err != nil {
		return report, notRun(err)
	}
	defer func() { report = finish() }()
	return report, notRun(run(sh.Sandbox))
}

// begin returns the sandbox for a call, with its copies of files up to date. Unless it fails, the call must end with
// finish, which stores the changes to memories and skills.
func (s *Shells) begin(ctx context.Context, c *Call) (_ *shell, finish func() Report, err error) {
	held, err := s.reveal(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	sh, err := s.enter(c, held)
	if err != nil {
		return nil, nil, err
	}
	guard, setting, exposed := s.options.Issuer.Exposure, c.Rights.Config.Exposure, exposure.Key(c.Key.User, c.Key.Workspace.Name)
	var lease *sandbox.Lease
	if volume := sh.setup.spec.Volume; volume != nil && len(sh.mirrors()) > 0 {
		lease = s.Pool.Lease(*volume)
	}
	visit, err := sh.prepare(ctx, c, lease)
	if visit != nil && visit.Private {
		guard.Expose(ctx, setting, exposed)
	}
	finish = func() (report Report) {
		if visit != nil {
			report = sh.storeChanges(ctx, c, visit)
		}
		if lease != nil {
			_ = lease.Close()
		}
		guard.ExposeIf(ctx, setting, exposed, sh.seesFiles)
		sh.leave(c)
		return report
	}
	if err != nil {
		finish()
		return nil, nil, err
	}
	return sh, finish, nil
}

// prepare makes the workspace, and fills the copies of the package's files and of memories. lease is set if those
// copies are on a volume. The visit is nil if the sandbox sees no memories.
func (sh *shell) prepare(ctx context.Context, c *Call, lease *sandbox.Lease) (*mirror.Visit, error) {
	if sh.setup.spec.Volume == nil {
		if err := c.Key.Workspace.Ensure(); err != nil {
			return nil, err
		}
	}
	if lease != nil {
		epoch, err := lease.Epoch(ctx)
		if err != nil {
			return nil, fmt.Errorf("the command did not run: %w", err)
		}
		for _, m := range sh.mirrors() {
			m.UseVolume(lease.Folder(filepath.ToSlash(m.Dir())), epoch)
		}
	}
	if sh.packaged != nil {
		if err := sh.packaged.Fill(ctx, sh.setup.packaged); err != nil {
			return nil, fmt.Errorf("the command did not run, since the package's files could not be copied in: %w", err)
		}
	}
	if sh.mirror == nil {
		return nil, nil
	}
	visit, err := sh.mirror.Enter(ctx, &c.Memories, c.UsesMemories)
	if err != nil {
		return nil, fmt.Errorf("the command did not run, since /memories and /skills could not be copied in: %w", err)
	}
	return visit, nil
}

// notRun words the error of a command whose sandbox was replaced just before it could start.
func notRun(err error) error {
	if errors.Is(err, sandbox.ErrClosed) {
		return errors.New("the command did not run, since the sandbox's settings have just changed; try again")
	}
	return err
}

// A shell is a sandbox with the calls that are using it.
type shell struct {
	*sandbox.Sandbox
	key    Key
	setup  setup
	mirror *mirror.Mirror // nil if the sandbox sees no memories or skills
	// packaged is the copy of the package's files, or nil if there are none.
	packaged *mirror.Mirror
	// values holds the true values of the secrets in setup.revealed.
	values map[string]string

	mu    sync.Mutex
	calls []*Call
	// credential and lastUse are those of the latest call.
	credential string
	lastUse    time.Time
	closed     bool
}

func (sh *shell) enter(c *Call) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.calls, sh.credential, sh.lastUse = append(sh.calls, c), c.Rights.Caller.Credential, time.Now()
}

func (sh *shell) leave(c *Call) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.calls = slices.DeleteFunc(sh.calls, func(other *Call) bool { return other == c })
	sh.closeMirrorIfDone()
}

// close removes the sandbox once the calls that are running have finished.
func (sh *shell) close() {
	sh.Close()
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.closed = true
	sh.closeMirrorIfDone()
}

func (sh *shell) closeMirrorIfDone() {
	if sh.closed && len(sh.calls) == 0 {
		for _, m := range sh.mirrors() {
			m.Close()
		}
	}
}

func (sh *shell) mirrors() []*mirror.Mirror {
	return slices.DeleteFunc([]*mirror.Mirror{sh.mirror, sh.packaged}, func(m *mirror.Mirror) bool { return m == nil })
}

// seesFiles reports whether there is any file in the folders that the sandbox is shown.
func (sh *shell) seesFiles(ctx context.Context) bool {
	spec := &sh.setup.spec
	if spec.Volume != nil {
		return sh.SawAFile(context.WithoutCancel(ctx))
	}
	return spec.Workspace != "" && holdsAFile(spec.Workspace) ||
		slices.ContainsFunc(spec.Mounts, func(m sandbox.Mount) bool { return holdsAFile(filepath.Join(m.Host, m.Sub)) })
}

func holdsAFile(folder string) (found bool) {
	if info, err := os.Stat(folder); err == nil && !info.IsDir() {
		return true
	}
	_ = fs.WalkDir(os.DirFS(folder), ".", func(_ string, entry fs.DirEntry, err error) error {
		if found = err == nil && !entry.IsDir(); found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

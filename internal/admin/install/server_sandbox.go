package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/halter/halter/internal/build/interpreter"
	"github.com/halter/halter/internal/build/javascript"
	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
	"github.com/halter/halter/runtime"
)

const (
	// installTimeout bounds one command of an install, which may have to pull an image or to compile code.
	installTimeout = 30 * time.Minute
	// maxScanned bounds the server's own code that is searched for hosts and variables, in bytes.
	maxScanned = 64 << 20
)

// A site is where a server's files are installed.
type site struct {
	// dir is an empty folder, which the sandboxes of run show as /package.
	dir      string
	run      interpreter.Sandbox
	platform interpreter.Platform
	// If before is not zero, version is the one to install, and packages that were published later do not count.
	before  time.Time
	version string
}

// An installation describes the files that were put in a [site].
type installation struct {
	manifest *plugins.Manifest
	server   *plugins.Server
	// sources are the paths of the server's own code.
	sources  []string
	origin   string
	warnings []string
	// claims is what the server's package says of its source.
	claims sbom.Origin
	// released returns when the server's version was published, or zero if that is not known. It may be nil.
	released func() time.Time

	// These are set once the files have been packed.
	artifact  *registry.Artifact
	folder    string
	variables []string
}

// A sandboxBuild makes the package of a server that runs in a sandbox.
type sandboxBuild struct {
	*Installer
	source      string
	recipe      *recipe
	interpreter interpreter.Interpreter
	fill        func(context.Context, site) (*installation, error)
	// image is empty while the default profile's is used.
	image string
}

// build installs the server and lists it. If it does not start, build tries the dependencies of its release date.
func (b *sandboxBuild) build(ctx context.Context) (*Candidate, error) {
	b.image = b.recipe.locked.Image
	newest, err := b.install(ctx, site{})
	if errors.Is(err, interpreter.ErrUnsuitable) {
		newest, err = b.installInOwnImage(ctx, err)
	}
	if err != nil {
		return nil, err
	}
	c, err := b.seal(ctx, newest)
	if !errors.Is(err, errDidNotStart) || errors.Is(err, runtime.ErrTimeout) || b.recipe.locked.Digest != "" || newest.released == nil {
		return c, err
	}
	released := newest.released()
	if released.IsZero() {
		return nil, err
	}
	// Packages that are released together reach the index a little apart.
	older, olderErr := b.install(ctx, site{before: released.Add(time.Hour), version: newest.manifest.Version})
	if olderErr != nil || slices.Equal(older.server.Tree, newest.server.Tree) {
		return nil, cmp.Or(ctx.Err(), err)
	}
	date := released.UTC().Format(time.DateOnly)
	older.warnings = append(older.warnings, fmt.Sprintf("it does not start with its newest dependencies, so it has those of its release date, %s, which lack later fixes (%s)", date, lastLine(err)))
	if c, olderErr = b.seal(ctx, older); errors.Is(olderErr, errDidNotStart) {
		return nil, fmt.Errorf("%w\nwith the dependencies of its release date, %s: %s", err, date, lastLine(olderErr))
	}
	return c, olderErr
}

// lastLine returns the line of a failure that is most likely to state its cause.
func lastLine(err error) string {
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	for _, line := range slices.Backward(lines) {
		if strings.Contains(line, "Error") {
			return fmt.Sprintf("%.300s", strings.TrimSpace(line))
		}
	}
	return fmt.Sprintf("%.300s", strings.TrimSpace(lines[len(lines)-1]))
}

// installInOwnImage installs in the interpreter's image, after the profile's sandbox has failed for the given reason.
func (b *sandboxBuild) installInOwnImage(ctx context.Context, reason error) (*installation, error) {
	advice := fmt.Sprintf("give the sandbox a %s that the server supports: name an image under sandboxes.default in halter.yaml, or for bubblewrap install it in /usr", b.interpreter.Name)
	engine := config.EngineNamed(b.managed.Sandbox.Fill(b.state.Config.Sandboxes[config.DefaultSandbox]).Engine)
	if b.image != "" || !engine.KeepsImages && !engine.UsesVolumes {
		return nil, hint.With(fmt.Errorf("%s: %w", b.source, reason), "%s", advice)
	}
	ref, err := registry.ParseImage(b.interpreter.Image)
	if err != nil {
		return nil, err
	}
	var in *installation
	image, err := b.pinImage(ctx, b.interpreter.Image, ref, b.recipe)
	if err == nil {
		b.image = ref.Repository() + "@" + image.digest
		in, err = b.install(ctx, site{})
	}
	if err != nil && (b.image == "" || errors.Is(err, interpreter.ErrUnsuitable)) {
		return nil, hint.With(fmt.Errorf("%s: %w\nso halter tried the image %s: %w", b.source, reason, ref, err), "%s", advice)
	}
	return in, err
}

// install fills a new site, and packs it. The result's folder is unpacked from that package, so the server is listed
// from exactly the files that it will run from.
func (b *sandboxBuild) install(ctx context.Context, at site) (in *installation, err error) {
	if err := os.MkdirAll(b.home.Trees(), 0o700); err != nil {
		return nil, err
	}
	temporary, err := os.MkdirTemp(b.home.Trees(), ".installing-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temporary)
	// A folder is given to the sandbox's user only once, so the search for the interpreter must not use the site's.
	empty := filepath.Join(temporary, "empty")
	at.dir = filepath.Join(temporary, "package")
	at.run = b.sandboxFor(at.dir)
	if err := errors.Join(os.Mkdir(empty, 0o755), os.Mkdir(at.dir, 0o755)); err != nil {
		return nil, err
	} else if at.platform, err = b.interpreter.Find(ctx, b.sandboxFor(empty)); err != nil {
		return nil, err
	} else if in, err = b.fill(ctx, at); err != nil {
		return nil, err
	}
	in.manifest.Image = b.image
	hosts, variables := javascript.Mentions(readSources(at.dir, in.sources))
	in.server.Mentions, in.variables = suggestible(hosts), variables
	_, end := b.Progress("packing")
	defer end()
	if in.artifact, err = registry.PackTree(ctx, at.dir, []byte("{}"), nil); err != nil {
		return nil, err
	}
	in.folder, err = in.artifact.UnpackTree(ctx, b.home.Trees())
	return in, err
}

// readSources returns the text of some installed files, up to maxScanned in all.
func readSources(dir string, names []string) (texts []string) {
	room := int64(maxScanned)
	for _, name := range names {
		if data, err := interpreter.ReadFile(dir, name, room); err == nil {
			texts, room = append(texts, string(data)), room-int64(len(data))
		}
	}
	return texts
}

func (b *sandboxBuild) sandboxFor(dir string) interpreter.Sandbox {
	return func(ctx context.Context, command interpreter.Command) (string, error) {
		_, end := b.Progress("installing")
		defer end()
		ctx, cancel := context.WithTimeoutCause(ctx, installTimeout, fmt.Errorf("the install took longer than the limit of %v", installTimeout))
		defer cancel()
		var output outputEnd
		err := b.harness.RunInstall(ctx, runtime.Install{Folder: dir, Image: b.image, Argv: command.Argv, Env: command.Env, Hosts: command.Hosts, Output: &output})
		return output.String(), cmp.Or(context.Cause(ctx), err)
	}
}

// seal lists an installed server, and makes its package.
func (b *sandboxBuild) seal(ctx context.Context, in *installation) (*Candidate, error) {
	c := &Candidate{Source: b.source, Origin: in.origin, Artifact: in.artifact, unpackaged: slices.Clone(in.warnings), contents: sbom.Document{Origin: in.claims}}
	err := b.finishServer(ctx, c, launch{folder: in.folder, manifest: in.manifest, server: in.server, variables: in.variables}, b.recipe)
	if errors.Is(err, errDidNotStart) && len(in.warnings) > 0 {
		err = fmt.Errorf("%s\n%w", strings.Join(in.warnings, "\n"), err)
	}
	return c, err
}

// outputEnd keeps the last lines that are written to it.
type outputEnd struct {
	mu   sync.Mutex
	text []byte
}

func (o *outputEnd) Write(p []byte) (int, error) {
	const kept = 4 << 10
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.text = append(o.text, p...); len(o.text) > kept {
		o.text = o.text[len(o.text)-kept:]
		if at := bytes.IndexByte(o.text[:kept/2], '\n'); at >= 0 {
			o.text = o.text[at+1:]
		}
	}
	return len(p), nil
}

func (o *outputEnd) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text)
}

package runtime

import (
	"cmp"
	"context"
	"io"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/registry"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/shells"
)

// An Install is a command that installs a server's files.
type Install struct {
	// Folder is a folder of this machine. The command finds it at /package, starts there, and may change it.
	Folder string
	// Image is the container image. The default is the default profile's, which on bubblewrap is this machine's /usr.
	Image string
	Argv  []string
	Env   map[string]string
	// Hosts are all that the command can reach, written as in a grant. A name may resolve into a private network.
	Hosts   []string
	Secrets []IndexSecret
	// Output, if set, gets the command's standard output and error.
	Output io.Writer
}

// An IndexSecret is a credential. Where a command sends the placeholder of Name to one of Hosts in an Authorization
// header, also as the password of Basic, halter puts Value in its place.
type IndexSecret = struct {
	Name, Value string
	Hosts       []string
}

// ErrInstallFailed means that the command of an [Install] ran, and ended with an exit code other than 0.
var ErrInstallFailed = shells.ErrInstallFailed

// RunInstall runs a command in a new sandbox on the default profile's engine. The sandbox is gone when it returns.
// If the command fails, the error names the hosts that it was denied.
func (h *Harness) RunInstall(ctx context.Context, install Install) error {
	return h.services.Shells.Install(ctx, shells.Install(install), h.loader.Network)
}

// Images returns the container images that the home's profiles and packages name, sorted. The stock
// image is among them if the default profile would use it on this machine.
func (h *Harness) Images(ctx context.Context) []string {
	return h.services.Shells.Images(ctx)
}

// An Image is a container image that an engine has.
type Image struct {
	ID string
	// RepoDigests name it in the registries that it was pulled from or pushed to, as REPOSITORY@DIGEST.
	RepoDigests []string
	Config      registry.ImageConfig
}

// FindImage describes an image that the default profile's engine has, and returns nil for any other. It pulls nothing.
func (h *Harness) FindImage(ctx context.Context, image string) (*Image, error) {
	c := h.services.Shells.Newest()
	found, err := h.services.Shells.Pool.FindImage(ctx, sandbox.Spec{Engine: c.Config.Sandboxes[config.DefaultSandbox].Engine, Image: image, ImageID: c.Lock.Images[image]})
	return (*Image)(found), err
}

// SaveImage writes an image as `docker save` does. The engine pulls it first if need be.
func (h *Harness) SaveImage(ctx context.Context, image string, w io.Writer) error {
	c := h.services.Shells.Newest()
	return h.services.Shells.Pool.SaveImage(ctx, shells.EngineFor(c, image), cmp.Or(c.Lock.Images[image], image), w)
}

// LoadImage gives the engine an archive of an image, and returns the id that the engine gives the image.
func (h *Harness) LoadImage(ctx context.Context, image string, archive io.Reader) (id string, err error) {
	return h.services.Shells.Pool.LoadImage(ctx, shells.EngineFor(h.services.Shells.Newest(), image), image, archive)
}

// An ImageRecipe names an image that exists, or says how to build one.
type ImageRecipe struct {
	// Image, if set, is used as it is, and the other fields are ignored.
	Image string
	// Context is a tar archive, and Dockerfile is a path in it.
	Context    io.Reader
	Dockerfile string
	Target     string
	Args       map[string]string
	// Log gets the output of the build, and must be set.
	Log io.Writer
}

// BuildImage has Docker or Podman pull or build an image. It returns the image's id, and a name that means only that
// image. A build runs the Dockerfile's commands outside any sandbox, with the engine's network.
func (h *Harness) BuildImage(ctx context.Context, engine string, recipe ImageRecipe) (name, id string, err error) {
	return h.services.Shells.Pool.BuildImage(ctx, engine, sandbox.Recipe(recipe))
}

package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/build/pypi"
	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// maxModule is the largest module that is read from a file.
const maxModule = 256 << 20

// A Candidate is a package that could be installed.
type Candidate struct {
	// Source is as halter.yaml would name it.
	Source   string
	Artifact *registry.Artifact
	// Signers are the trusted signers that signed the package. If a remote package has none, Unsigned says why.
	Signers  []string
	Unsigned error
	// Origin says where a server's code came from, if the package was just built from it.
	Origin string

	// The fields from here on are set once the candidate has been examined.
	Package *plugins.Package
	Imports []string
	// Slow says why each call needs a new instance, if it does.
	Slow string

	metadata   []byte
	signatures []registry.Signature
	// address is that of the API, if the package was just built from an OpenAPI document that has one.
	address string
	// unpackaged holds the warnings of the build, such as of files that it left out.
	unpackaged []string
	// contents and git are what a build has learned for the SBOM, and withoutSBOM is the package before that was added.
	contents    sbom.Document
	git         plugins.Checkout
	withoutSBOM *registry.Artifact
	// previous describes the version that this one replaces, for a rollback.
	previous []byte
}

const npmPrefix = "npm:"

type sourceKind int

const (
	localSource sourceKind = iota
	standardSource
	npmSource
	pypiSource
	openAPISource
	remoteSource
	imageSource
	urlSource
	registrySource
)

// kindOf decides from the text alone, and never looks at the disk. Otherwise a cloned repository could hold a
// folder that is named like an OCI reference, and that folder would be installed with no check of a signature.
func kindOf(source string) sourceKind {
	first, _, _ := strings.Cut(source, "/")
	switch {
	case first == "std":
		return standardSource
	case first == "http:" || first == "https:":
		return urlSource
	case strings.HasPrefix(first, remotePrefix) && strings.Trim(first[len(remotePrefix):], "0123456789") != "": // remote:5000/a is a registry
		return remoteSource
	case trust.IsImage(source):
		return imageSource
	case strings.HasPrefix(first, openAPIPrefix) && (first == openAPIPrefix || strings.Trim(first[len(openAPIPrefix):], "0123456789") != ""): // openapi:5000/a is a registry
		return openAPISource
	case first == "oci:":
		return registrySource
	case first == "" || first == "." || first == ".." || first == "~" || first == "file:" || filepath.IsAbs(source):
		return localSource
	}
	if _, err := registry.ParseReference(source); err == nil {
		return registrySource
	} else if strings.HasPrefix(source, npmPrefix) { // npm:5000/a, a registry of that name, was matched above
		return npmSource
	} else if strings.HasPrefix(source, pypiPrefix) {
		return pypiSource
	}
	return localSource
}

// canonical converts a source that a person typed to the form that halter.yaml uses.
func canonical(source string) (string, error) {
	switch kindOf(source) {
	case registrySource:
		ref, err := registry.ParseReference(source)
		return ref.String(), err
	case npmSource:
		_, _, err := npm.ParseSpec(strings.TrimPrefix(source, npmPrefix))
		return source, err
	case pypiSource:
		spec, err := pypi.ParseSpec(strings.TrimPrefix(source, pypiPrefix))
		return pypiPrefix + spec.String(), err
	case remoteSource:
		_, err := parseAddress(strings.TrimPrefix(source, remotePrefix))
		return source, err
	case imageSource:
		_, err := parseImageSource(source)
		return source, err
	case openAPISource:
		return canonicalDocument(source)
	case localSource:
		if strings.Contains(source, "://") && !strings.HasPrefix(source, "file://") || source == "" {
			return "", hint.With(fmt.Errorf("%.200q is not a source", source), "name an OCI reference, npm:PACKAGE, pypi:PACKAGE, image:REF, remote:URL, a plugin's folder, a .wasm file or URL, or std/NAME")
		}
		name, err := config.Absolute(strings.TrimPrefix(source, "file://"), "")
		if err != nil {
			return "", err
		}
		_, err = os.Stat(name)
		if first, _, nested := strings.Cut(source, "/"); errors.Is(err, fs.ErrNotExist) {
			if nested && strings.ContainsAny(strings.TrimLeft(first, "."), ".:") && first != "file:" || first == "localhost" {
				_, err = registry.ParseReference(source)
				return "", err
			}
			next := "name an OCI reference such as registry.example.com/tools/text:1.0, npm:PACKAGE, pypi:PACKAGE, image:REF, remote:URL, a plugin's folder, a .wasm file or URL, or std/NAME"
			if slices.Contains(builtin.StandardNames(), source) {
				next = "did you mean std/" + source + "?"
			} else if _, _, err := npm.ParseSpec(source); err == nil && (source[0] == '@' || strings.Contains(source, "mcp")) {
				next = "did you mean " + printable.Word(npmPrefix+source) + "?"
			}
			return "", hint.With(fmt.Errorf("there is no file or folder %s", printable.Word(source)), "%s", next)
		}
		if filepath.Base(name) == plugins.ManifestFile {
			name = filepath.Dir(name)
		}
		return name, err
	}
	return source, nil
}

// fetch gets a source, at the recipe's digest if it has one, and checks its signatures. It runs only code that it
// builds, and grants that code nothing.
func (i *Installer) fetch(ctx context.Context, source string, r *recipe) (*Candidate, error) {
	c, err := i.fetchOrBuild(ctx, source, r)
	if err != nil || c.Package == nil { // Only a package that was built here has been examined by now.
		return c, err
	}
	return c, c.addSBOM(c.git)
}

func (i *Installer) fetchOrBuild(ctx context.Context, source string, r *recipe) (*Candidate, error) {
	r.consultCatalog(source)
	switch kindOf(source) {
	case npmSource:
		return i.fromNPM(ctx, source, r)
	case pypiSource:
		return i.fromPyPI(ctx, source, r)
	case remoteSource:
		return i.fromRemote(ctx, source, r)
	case imageSource:
		return i.fromImage(ctx, source, r)
	case openAPISource:
		return i.fromOpenAPI(ctx, source, r)
	case standardSource:
		return i.standard(ctx, source)
	case urlSource:
		module, err := withClient(i, "downloading", func(c *registry.Client) ([]byte, error) { return c.Download(ctx, source) })
		if err != nil {
			return nil, suggestRemote(err, source)
		}
		candidate, err := fromBareModule(source, module)
		if err != nil {
			return nil, suggestRemote(err, source)
		}
		candidate.Unsigned = errors.New("a file at a URL has no signature")
		return candidate, nil
	case registrySource:
		return i.pull(ctx, source, r.locked.Digest)
	}
	name, err := i.home.Resolve(strings.TrimPrefix(source, "file://"))
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		candidate, err := i.fromFolder(ctx, name, r)
		if err == nil {
			candidate.Source = source
		}
		return candidate, err
	}
	module, err := textfile.ReadAtMost(name, maxModule)
	if err != nil {
		return nil, err
	}
	return fromBareModule(source, module)
}

func fromBareModule(source string, module []byte) (*Candidate, error) {
	if len(module) == 0 {
		return nil, fmt.Errorf("%s is empty, not a WebAssembly module", source)
	}
	artifact, err := registry.Pack(module, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return &Candidate{Source: source, Artifact: artifact}, nil
}

func (i *Installer) standard(ctx context.Context, source string) (*Candidate, error) {
	name := strings.TrimPrefix(source, "std/")
	text, err := builtin.Manifest(name)
	if err != nil {
		return nil, err
	}
	manifest, err := plugins.ParseManifest(source, text)
	if err != nil {
		return nil, err
	}
	module, err := i.builtIns().Module(ctx, name)
	if err != nil {
		return nil, err
	}
	c, err := i.pack(ctx, source, module, manifest, nil, nil)
	if err == nil {
		c.contents = builtin.Contents(name, module)
	}
	return c, err
}

func (i *Installer) pull(ctx context.Context, source, digest string) (*Candidate, error) {
	ref, err := registry.ParseReference(source)
	if err != nil {
		return nil, err
	}
	if digest != "" {
		ref.Digest = digest
	}
	signers, err := i.signersFor(ref.Repository())
	if err != nil {
		return nil, err
	}
	return withClient(i, "pulling", func(client *registry.Client) (*Candidate, error) {
		c := &Candidate{Source: source}
		if c.Artifact, err = client.Pull(ctx, ref.String()); err != nil {
			return nil, err
		}
		// If fetching the signatures fails, the package counts as unsigned, so --unsigned can still accept it.
		if c.signatures, c.Unsigned = client.Signatures(ctx, source, c.Artifact.Digest); c.Unsigned == nil {
			c.verify(signers)
		}
		return c, ctx.Err()
	})
}

// nameOf makes a plugin's name from the last part of its source.
func nameOf(source string) string {
	name := filepath.Base(source)
	if ref, err := registry.ParseReference(source); err == nil {
		name = path.Base(ref.Path)
	} else if address, err := url.Parse(source); err == nil && kindOf(source) == urlSource {
		name = path.Base(address.Path)
	}
	name = strings.Map(func(r rune) rune {
		if plugins.CheckName("a"+string(r)) != nil {
			return '-'
		}
		return r
	}, strings.TrimSuffix(name, ".wasm"))
	if name = strings.Trim(fmt.Sprintf("%.40s", name), "-_"); name == "" {
		return "plugin"
	}
	return name
}

package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/internal/build/checkout"
	"github.com/halter/halter/internal/build/javascript"
	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/build/scaffold"
	"github.com/halter/halter/internal/build/toolchain"
	"github.com/halter/halter/internal/format/jsmodule"
	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// maxSkills bounds a package's skills, in bytes.
const maxSkills = 8 << 20

// Build makes the package of a folder or an npm: source. The same source and compiler give the same digest.
func (i *Installer) Build(ctx context.Context, source string, choices Choices) (*Candidate, error) {
	r, err := newRecipe(config.Plugin{}, choices)
	if err != nil {
		return nil, err
	}
	r.consultCatalog(source)
	var c *Candidate
	if kind := kindOf(source); kind > standardSource && kind < urlSource { // These are built here.
		if source, err = canonical(source); err == nil {
			c, err = i.fetch(ctx, source, r)
		}
	} else if source, err = config.Absolute(source, ""); err == nil {
		if c, err = i.fromFolder(ctx, source, r); err == nil {
			err = c.addSBOM(c.git)
		}
	}
	if err != nil {
		return nil, err
	}
	return c, refuseServerChoices(c, choices)
}

func (i *Installer) fromFolder(ctx context.Context, dir string, r *recipe) (*Candidate, error) {
	build := i.fromPluginFolder
	if isServerFolder(dir) {
		build = func(ctx context.Context, dir string) (*Candidate, error) { return i.fromServerFolder(ctx, dir, r) }
	}
	origin := checkout.Origin(ctx, dir) // This comes first, because a compiler may write to the folder.
	c, err := build(ctx, dir)
	if err != nil {
		return nil, err
	}
	c.git = plugins.Checkout{Repository: origin.Repository, Commit: origin.Commit}
	return c, nil
}

func (i *Installer) fromPluginFolder(ctx context.Context, dir string) (*Candidate, error) {
	manifest, err := readManifest(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.With(fmt.Errorf("%s has no %s", dir, plugins.ManifestFile), "name a plugin's folder, or start one with: halter new DIR")
	} else if err != nil {
		return nil, err
	}
	skills, err := readSkills(dir, manifest.Skills)
	if err != nil {
		return nil, err
	}
	files, err := readCommandFiles(dir, manifest)
	if err != nil {
		return nil, err
	}
	_, end := i.Progress("building")
	built, err := i.moduleOf(ctx, dir, manifest)
	end()
	if err != nil {
		return nil, err
	}
	built.contents.Origin = sbom.Origin{Repository: manifest.Repository, License: manifest.License, Author: manifest.Author}.Or(built.contents.Origin)
	c, err := i.pack(ctx, dir, built.module, manifest, skills, files.content)
	if err == nil {
		c.unpackaged, c.contents = slices.Concat(files.warnings, built.warnings), built.contents
	}
	return c, err
}

func readManifest(dir string) (*plugins.Manifest, error) {
	name := filepath.Join(dir, plugins.ManifestFile)
	data, err := textfile.ReadAtMost(name, yamlfile.MaxSize)
	if err != nil {
		return nil, err
	}
	return plugins.ParseManifest(name, data)
}

// prebuilt returns the path of the module that a manifest names.
func prebuilt(dir string, manifest *plugins.Manifest) string {
	name := filepath.FromSlash(manifest.Wasm)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// A compiled is a plugin's module, and what its builder has learned.
type compiled struct {
	module   []byte
	warnings []string
	contents sbom.Document
}

// moduleOf reads or compiles the plugin's module. The module is nil if the plugin has only shell tools.
func (i *Installer) moduleOf(ctx context.Context, dir string, manifest *plugins.Manifest) (c compiled, err error) {
	if manifest.OpenAPI != nil {
		c.contents.Runtime = builtin.JavaScriptLibraries()
		c.module, c.warnings, err = i.openAPIModule(ctx, dir, manifest)
		return c, err
	} else if manifest.Wasm != "" {
		name := prebuilt(dir, manifest)
		if c.module, err = textfile.ReadAtMost(name, maxModule); err == nil && len(c.module) == 0 {
			err = fmt.Errorf("%s is empty, not a WebAssembly module", name)
		}
		c.contents.Components = sbom.GoModules(c.module)
		c.contents.Incomplete = c.contents.Components == nil
		return c, hint.With(err, "`wasm:` in %s names a built module, from the plugin's folder", plugins.ManifestFile)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return c, err
	}
	for _, entry := range entries {
		if entry.Name() == "Cargo.toml" {
			if c.module, err = toolchain.Rust(ctx, dir); err == nil {
				c.contents, err = toolchain.Crates(ctx, dir)
			}
			return c, err
		} else if filepath.Ext(entry.Name()) == ".go" {
			c.module, err = toolchain.Go(ctx, dir, scaffold.GoModule(manifest.Name))
			c.contents.Components = sbom.GoModules(c.module)
			return c, err
		}
	}
	onlyShell := len(manifest.Tools) > 0 && !slices.ContainsFunc(manifest.Tools, func(t plugins.DeclaredTool) bool { return len(t.Shell) == 0 })
	// Beside shell tools, a main.ts that does not import the SDK is a script for those tools to run.
	if found, importsSDK := javascript.FindPlugin(dir); found && (importsSDK || !onlyShell) {
		return i.typeScript(ctx, dir)
	} else if !onlyShell {
		return c, hint.With(fmt.Errorf("%s has no Go or Rust source, and no %s", dir, javascript.PluginEntry),
			"name a built module with `wasm: FILE` in %s", plugins.ManifestFile)
	}
	return c, nil
}

func (i *Installer) typeScript(ctx context.Context, dir string) (compiled, error) {
	kit, err := i.builtIns().Kit(ctx)
	if err != nil {
		return compiled{}, err
	}
	built, err := kit.Plugin(ctx, dir, npm.Options{Dir: dir, Cache: i.home.NPMCache(), Offline: i.offline()})
	if err != nil {
		return compiled{}, fmt.Errorf("cannot build %s:\n%w", dir, err)
	}
	contents := sbom.Document{Components: built.Dependencies, Runtime: builtin.JavaScriptLibraries()}
	if project, err := npm.ReadManifest(dir); err == nil {
		contents.Origin = project.Origin()
	}
	return compiled{built.Module, built.Warnings, contents}, nil
}

// readSkills reads the files in folders. A folder with a SKILL.md is one skill, and any other is a folder of skills.
func readSkills(dir string, folders []string) (map[string][]byte, error) {
	root, err := os.OpenRoot(dir) // so that a link cannot publish a file from elsewhere
	if err != nil {
		return nil, err
	}
	defer root.Close()
	skills, total := map[string][]byte{}, int64(0)
	for _, folder := range folders {
		folder = path.Clean(folder)
		top := folder
		if _, err := root.Stat(path.Join(folder, "SKILL.md")); err == nil {
			top = path.Dir(folder)
		}
		err := fs.WalkDir(root.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || entry.Name() == ".DS_Store" {
				return err
			}
			info, err := root.Stat(name)
			if err != nil {
				return err
			} else if !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a regular file", name)
			} else if total += info.Size(); total > maxSkills {
				return fmt.Errorf("they are larger than the limit of %d MiB", maxSkills>>20)
			}
			skills[strings.TrimPrefix(name, top+"/")], err = root.ReadFile(name)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("cannot read the skills in %s: %w", printable.Word(folder), err)
		}
	}
	return skills, nil
}

// pack asks a module for its listing, and makes a package of both.
func (i *Installer) pack(ctx context.Context, source string, module []byte, manifest *plugins.Manifest, skills, files map[string][]byte) (*Candidate, error) {
	c := &Candidate{Source: source}
	err := i.describe(ctx, c, module, manifest)
	if err != nil {
		return nil, err
	}
	c.Package.Skills, c.Package.Files = skills, files
	return c, c.seal(module)
}

// seal makes the artifact of c.Package, and of a module or the tree that c.Artifact already has.
func (c *Candidate) seal(module []byte) error {
	_, program, err := jsmodule.Split(module)
	if err != nil {
		return err
	}
	c.Package.JavaScript = program != nil
	if c.metadata, err = c.Package.Marshal(); err != nil {
		return err
	}
	manifest := c.Package.Manifest
	annotations := map[string]string{}
	for key, value := range map[string]string{"title": manifest.Name, "version": manifest.Version, "description": manifest.Description} {
		if value != "" {
			annotations["org.opencontainers.image."+key] = value
		}
	}
	if c.Artifact != nil && c.Artifact.HasTree() {
		c.Artifact, err = c.Artifact.Repack(c.metadata, annotations)
	} else {
		c.Artifact, err = registry.Pack(module, c.metadata, annotations)
	}
	if err != nil {
		return err
	}
	c.Package, err = plugins.ParsePackage(c.metadata) // use the package as later readers will see it
	return err
}

// OutputFolder returns where a built package is saved. A server's does not go to dist, where its package.json would
// change how Node reads the server's own compiled files.
func (c *Candidate) OutputFolder() string {
	switch {
	case kindOf(c.Source) == openAPISource:
		return filepath.Join(".halter", c.Package.Manifest.Name)
	case c.Package.Server == nil:
		return filepath.Join(c.Source, "dist")
	case kindOf(c.Source) != localSource:
		return filepath.Join(".halter", c.Package.Manifest.Name)
	}
	return filepath.Join(c.Source, ".halter", c.Package.Manifest.Name)
}

// Save writes the module, the metadata and the SBOM into a folder, for use with other Wasm hosts or for inspection.
func (c *Candidate) Save(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if len(c.Artifact.Module) > 0 {
		if err := atomicfile.Write(filepath.Join(dir, "plugin.wasm"), c.Artifact.Module, 0o644); err != nil {
			return err
		}
	}
	if c.Artifact.HasTree() {
		if err := atomicfile.StreamPrivate(filepath.Join(dir, "tree.tar.zst"), c.Artifact.WriteTree); err != nil {
			return err
		}
	}
	if name := filepath.Join(dir, "sbom.cdx.json"); c.Artifact.SBOM() == nil {
		_ = os.Remove(name) // An earlier build may have left one.
	} else if err := atomicfile.Write(name, c.Artifact.SBOM(), 0o644); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, "package.json"), c.metadata, 0o644)
}

// Push uploads a built package, signed by each key, and returns REPOSITORY@DIGEST.
func (i *Installer) Push(ctx context.Context, c *Candidate, ref string, keys ...*registry.Key) (string, error) {
	return withClient(i, "pushing", func(client *registry.Client) (string, error) { return client.Push(ctx, ref, c.Artifact, keys...) })
}

// Sign adds a signature to what ref names, and returns REPOSITORY@DIGEST.
func (i *Installer) Sign(ctx context.Context, ref string, key *registry.Key, format registry.SignatureFormat) (string, error) {
	return withClient(i, "signing", func(client *registry.Client) (string, error) { return client.Sign(ctx, ref, key, format) })
}

// Tag points a tag at what ref names, and returns REPOSITORY@DIGEST.
func (i *Installer) Tag(ctx context.Context, ref, tag string) (string, error) {
	return withClient(i, "tagging", func(client *registry.Client) (string, error) { return client.Tag(ctx, ref, tag) })
}

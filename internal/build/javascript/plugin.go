package javascript

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/format/jsmodule"
)

// PluginEntry is the file at which a TypeScript plugin starts.
const PluginEntry = "main.ts"

// sdk is the specifier by which a plugin imports js/sdk.
const sdk = "halter"

// FindPlugin reports whether a folder has a [PluginEntry], and whether that file imports the SDK.
func FindPlugin(dir string) (found, importsSDK bool) {
	source, err := (&tree{files: os.DirFS(dir)}).readText(PluginEntry)
	return !errors.Is(err, fs.ErrNotExist), strings.Contains(source, `"`+sdk+`"`) || strings.Contains(source, `'`+sdk+`'`)
}

// Plugin builds the TypeScript plugin in dir. If its package.json has dependencies and it has no node_modules, they are
// installed for the time of the build, outside dir, by a client with the given options.
func (k *Kit) Plugin(ctx context.Context, dir string, options npm.Options) (*Built, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	t, installedIn := &tree{files: root.FS(), typeScript: true}, dir
	if _, err := root.Lstat("node_modules"); errors.Is(err, fs.ErrNotExist) {
		scratch, err := os.MkdirTemp("", "halter-modules-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch)
		if err := installDependencies(ctx, t, options, scratch); err != nil {
			return nil, fmt.Errorf("cannot install the dependencies in package.json: %w", err)
		}
		t.files, installedIn = withModules{root.FS(), os.DirFS(scratch)}, scratch
	}
	b, err := k.newBundle(t, PluginEntry)
	if err != nil {
		return nil, err
	}
	b.strict, b.graph.replaced[sdk], b.graph.guessIn = true, "sdk/index", ""
	built, err := k.finish(ctx, b, &jsmodule.Program{Start: "sdk/start", Exports: strings.Fields(pluginExports)}, nil)
	if err != nil {
		return nil, err
	}
	built.Dependencies = b.dependencies(t, installedIn)
	return built, nil
}

func installDependencies(ctx context.Context, t *tree, options npm.Options, into string) error {
	project, err := t.read("package.json")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	lock, err := t.read("package-lock.json")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	client, err := npm.NewClient(options)
	if err != nil {
		return err
	}
	if _, err = client.InstallProject(ctx, project, lock, into); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(into, "package.json"), project, 0o600)
}

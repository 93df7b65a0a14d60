package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/beyondwasm"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

// Limits on a server's own folder, when it has to be copied.
const (
	maxProjectFiles = 20_000
	maxProjectBytes = 256 << 20
)

// isServerFolder reports whether a folder has a package.json and no plugin.yaml.
func isServerFolder(dir string) bool {
	return exists(filepath.Join(dir, "package.json")) && !exists(filepath.Join(dir, plugins.ManifestFile))
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// fromServerFolder builds the server in a folder, which it does not change. It uses the folder's node_modules if
// there is one, and otherwise installs the dependencies beside a copy.
func (i *Installer) fromServerFolder(ctx context.Context, dir string, r *recipe) (*Candidate, error) {
	return i.buildServer(ctx, dir, r, func(at site) (p *project, err error) {
		p = &project{root: dir, source: dir, installed: exists(filepath.Join(dir, "node_modules")), origin: "the folder's code, with its node_modules"}
		if p.manifest, err = npm.ReadManifest(dir); err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		} else if p.installed {
			if p.tree, err = npm.ReadInstalled(dir); err != nil || at.run == nil { // The bundler reads the folder in place.
				return p, err
			}
		}
		p.root = at.dir
		if err := copyProject(dir, p.root); err != nil {
			return nil, hint.Default(fmt.Errorf("cannot copy %s: %w", dir, err), "move what the server does not need out of the folder; for Wasm, it is enough to run `npm install` there")
		} else if p.installed {
			return p, os.CopyFS(filepath.Join(p.root, "node_modules"), os.DirFS(filepath.Join(dir, "node_modules")))
		}
		p.origin = "the folder's code, with its dependencies from npm"
		packageJSON, err := os.ReadFile(filepath.Join(p.root, "package.json"))
		if err != nil {
			return nil, err
		}
		lock, err := textfile.ReadAtMost(filepath.Join(dir, "npm-shrinkwrap.json"), npm.MaxLock)
		if errors.Is(err, fs.ErrNotExist) {
			lock, err = textfile.ReadAtMost(filepath.Join(dir, "package-lock.json"), npm.MaxLock)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, other := range []string{"yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb"} {
			if lock == nil && exists(filepath.Join(dir, other)) {
				i.log.Warn("halter reads only npm's locks; to keep the versions in this one, install the dependencies yourself first", "lock", other)
			}
		}
		client, end, err := i.npmClient(dir, at)
		if err != nil {
			return nil, err
		}
		defer end()
		if lock == nil && len(r.locked.NPM) > 0 {
			p.tree, err = reinstall(ctx, client, r.locked, p.root)
		} else {
			p.tree, err = client.InstallProject(ctx, packageJSON, lock, p.root)
		}
		return p, err
	})
}

// copyProject copies a folder's files, except for node_modules and hidden ones such as .env and .git, into one that exists.
func copyProject(from, to string) error {
	root, err := os.OpenRoot(from) // so that a link cannot publish a file from elsewhere
	if err != nil {
		return err
	}
	defer root.Close()
	var files, size int64
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && err == nil && entry.Name()[0] == '.'; {
		case err != nil:
			return err
		case (hidden || name == "node_modules") && entry.IsDir():
			return fs.SkipDir
		case hidden || name == ".":
			return nil
		case entry.IsDir():
			return os.Mkdir(filepath.Join(to, name), 0o700)
		}
		info, err := root.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			return nil //nolint:nilerr // the bundler reports such a file if the code needs it
		}
		if files, size = files+1, size+info.Size(); files > maxProjectFiles || size > maxProjectBytes {
			return fmt.Errorf("it is over the limit of %d files or %d MiB", maxProjectFiles, maxProjectBytes>>20)
		}
		data, err := root.ReadFile(name)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(to, name), data, 0o600|info.Mode()&0o100)
	})
}

func (p *project) folder() string { return filepath.Join(p.root, filepath.FromSlash(p.own)) }

// command returns the command to run, chosen as npx does, and its file below the project's root.
func (p *project) command(wanted string) (name, entry string, isJavaScript bool, err error) {
	m, isFolder := p.manifest, p.own == ""
	subject, names := "the package "+printable.Line(m.Name), slices.Sorted(maps.Keys(m.Bins))
	if isFolder {
		subject = "the folder's package.json"
	}
	choices := printable.Line(strings.Join(names, ", "))
	switch name = wanted; {
	case len(names) == 0 && isFolder && wanted == "" && m.Main != "":
		name, entry = path.Base(m.Main), m.Main
	case len(names) == 0 && isFolder:
		return "", "", false, hint.With(errors.New(subject+" has no bin"), "name the server's file under \"bin\" there; a plugin that is written for halter needs a %s", plugins.ManifestFile)
	case len(names) == 0:
		return "", "", false, hint.With(errors.New(subject+" has no bin, so it has no server to run"), "it may be a library; look up the name of the server's own package")
	case wanted != "" && m.Bins[wanted] == "":
		return "", "", false, hint.With(fmt.Errorf("%s has no bin %.100q", subject, wanted), "choose with --bin NAME from: %s", choices)
	case wanted != "":
	case m.Bins[path.Base(m.Name)] != "":
		name = path.Base(m.Name)
	case slices.ContainsFunc(names, func(other string) bool { return path.Clean(m.Bins[other]) != path.Clean(m.Bins[names[0]]) }):
		return "", "", false, hint.With(errors.New(subject+" has several bins"), "choose with --bin NAME from: %s", choices)
	default:
		name = names[0]
	}
	if entry == "" {
		entry = m.Bins[name]
	}
	entry = path.Clean("/" + strings.ReplaceAll(entry, `\`, "/"))[1:] // npm too keeps it inside the package
	start, err := readStart(p.folder(), entry)
	if err != nil && isFolder {
		return "", "", false, hint.With(fmt.Errorf("the folder has no file %s", printable.Word(entry)), "build the project first, as with `npm run build`; halter runs none of its scripts")
	} else if err != nil {
		return "", "", false, hint.With(fmt.Errorf("%s has no file %s, which its install script would have to make", subject, printable.Word(entry)), beyondwasm.Advice)
	}
	line, _, _ := strings.Cut(start, "\n")
	interpreted := slices.ContainsFunc([]string{"node", "bun", "deno", "tsx"}, func(program string) bool { return strings.Contains(line, program) })
	other := strings.Contains(start, "\x00") || strings.HasPrefix(line, "#!") && !interpreted && !strings.HasSuffix(entry, "js")
	return name, path.Join(p.own, entry), !other, nil
}

// readStart returns the first bytes of a file in a folder.
func readStart(dir, name string) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return "", fs.ErrNotExist
	}
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 128))
	return string(start), err
}

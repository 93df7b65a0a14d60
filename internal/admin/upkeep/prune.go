// Package upkeep prunes a home, backs it up and restores it, while other processes use it.
package upkeep

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/wasmcache"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// abandonedAfter is the age at which a half-written file counts as abandoned, and no longer as work in progress.
const abandonedAfter = time.Hour

// Unneeded is one thing that a prune removes.
type Unneeded struct {
	// Kind is package, signatures, compiled, shim, built, npm, tree or config_path. The last is the record of a config file that
	// no longer exists.
	Kind string `json:"kind"`
	Path string `json:"path"`
	Size int64  `json:"size"`
}

const blobKind = "package"

type pruning struct {
	home  config.Home
	store *registry.Store
	// keep holds the digests of locked packages and of their previous versions, and those of their metadata and modules.
	keep []string
	// trees holds the folders that the trees of locked packages are unpacked in.
	trees []string
	found []Unneeded
}

// Prune removes what no config of the home needs, and returns a list of it. A dry run only returns the list.
func Prune(ctx context.Context, home config.Home, dry bool) ([]Unneeded, error) {
	p := &pruning{home: home, store: registry.OpenStore(home.Store())}
	if absent(home.Data) && absent(home.Cache) {
		return nil, nil
	}
	// An install stores its package and records it while it holds this same lock. So a prune never sees a package that
	// is stored but not yet recorded.
	err := home.Hold(ctx, func(*config.State) error {
		for _, step := range []func() error{p.readLocks, p.findBlobs, p.findSignatures, p.findCode, p.findShims, p.findBuilt, p.findTarballs, p.findTrees, ctx.Err} {
			if err := step(); err != nil {
				return err
			}
		}
		if dry {
			return nil
		}
		return p.remove()
	})
	return p.found, err
}

func (p *pruning) readLocks() error {
	records, err := readDirIfExists(configsDir(p.home))
	if err != nil {
		return err
	}
	configs := []string{ownConfig(p.home), p.home.Config}
	for _, entry := range records {
		if strings.HasPrefix(entry.Name(), ".") { // a record that is still being written
			continue
		}
		record := filepath.Join(configsDir(p.home), entry.Name())
		if file, err := os.ReadFile(record); err != nil {
			return err
		} else if record != recordOf(p.home, string(file)) || absent(string(file)) { // damaged, or outdated
			p.found = append(p.found, Unneeded{Kind: "config_path", Path: record})
		} else {
			configs = append(configs, string(file))
		}
	}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(configs))) {
		sharer := p.home
		sharer.Config = file
		state, err := sharer.Load()
		if err != nil {
			return hint.With(fmt.Errorf("cannot tell which packages a config of this home needs: %w", err), "mend it, or move it away; nothing was removed")
		}
		for _, locked := range state.Lock.Plugins {
			p.trees = append(p.trees, p.keepPackage(locked))
			if record, err := p.store.Blob(locked.Previous); err == nil {
				previous, err := config.ParsePrevious(record)
				if err != nil {
					return err
				}
				p.keep = append(p.keep, locked.Previous)
				p.keepPackage(previous.Locked) // A rollback unpacks its tree again.
			}
		}
	}
	return nil
}

// keepPackage keeps a package in the store, and returns the folder that its tree is unpacked in, if it has one.
func (p *pruning) keepPackage(locked plugins.Locked) (tree string) {
	p.keep = append(p.keep, locked.Digest, locked.Metadata)
	if artifact, err := p.store.Artifact(locked.Digest); err == nil { // a package that cannot be read needs no compiled code
		p.keep = append(p.keep, registry.Digest(artifact.Module))
		tree = artifact.TreeFolder(p.home.Trees())
	}
	return tree
}

func (p *pruning) findBlobs() error {
	sizes, err := p.store.Unneeded(p.keep...)
	for _, digest := range slices.Sorted(maps.Keys(sizes)) {
		p.found = append(p.found, Unneeded{blobKind, filepath.Join(p.home.Store(), "blobs", "sha256", strings.TrimPrefix(digest, "sha256:")), sizes[digest]})
	}
	return err
}

func (p *pruning) findSignatures() error {
	return p.find("signatures", filepath.Dir(trust.SignaturesPath(p.home, "")), func(path string) bool {
		digest := "sha256:" + strings.TrimSuffix(filepath.Base(path), ".json")
		return config.CheckDigest(digest) == nil && !slices.Contains(p.keep, digest)
	})
}

// findCode finds unneeded compiled code. It takes no lock, because a process that is loading the code at worst
// compiles it again.
func (p *pruning) findCode() error {
	return p.find("compiled", filepath.Join(p.home.Cache, "compiled"), func(path string) bool {
		if config.CheckDigest(strings.Replace(filepath.Base(path), "v1-", "sha256:", 1)) != nil {
			return false
		}
		module, err := os.ReadFile(filepath.Join(path, "module"))
		if err != nil {
			return isAbandoned(path)
		}
		return string(module) != wasmcache.Shared && !slices.Contains(p.keep, string(module))
	})
}

// findShims finds the shims of other versions of halter. If such a version is still in use, it writes its shim again.
func (p *pruning) findShims() error {
	return p.find("shim", filepath.Join(p.home.Cache, "shim"), func(path string) bool {
		if !strings.HasPrefix(filepath.Base(path), "shim-") || !isAbandoned(path) {
			return false
		}
		program, _ := os.ReadFile(path)
		return !slices.ContainsFunc(builtin.Parts(), func(part builtin.Part) bool {
			own, _ := part.Read(p.home.Cache)
			return bytes.Equal(own, program)
		})
	})
}

// findBuilt finds the parts that other versions of halter built at first use.
func (p *pruning) findBuilt() error {
	own := builtin.Folder(p.home.Cache)
	return p.find("built", filepath.Dir(own), func(path string) bool { return path != own && isAbandoned(path) })
}

// findTarballs finds the npm packages in the cache, except those that an install may be using now.
func (p *pruning) findTarballs() error { return p.find("npm", p.home.NPMCache(), isAbandoned) }

// findTrees finds the unpacked files of servers that are no longer locked, and what a killed install left behind.
func (p *pruning) findTrees() error {
	return p.find("tree", p.home.Trees(), func(path string) bool {
		// A name that starts with a dot is that of work in progress.
		return !slices.Contains(p.trees, path) && (filepath.Base(path)[0] != '.' || isAbandoned(path))
	})
}

func isAbandoned(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) > abandonedAfter
}

func (p *pruning) find(kind, dir string, unneeded func(path string) bool) error {
	entries, err := readDirIfExists(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); unneeded(path) {
			p.found = append(p.found, Unneeded{kind, path, sizeOf(path)})
		}
	}
	return err
}

func sizeOf(path string) (total int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}

func (p *pruning) remove() (err error) {
	if !absent(p.home.Store()) {
		err = p.store.Prune(p.keep...)
	}
	for _, item := range p.found {
		if item.Kind != blobKind {
			err = errors.Join(err, os.RemoveAll(item.Path))
		}
	}
	return hint.With(err, "check who owns it, and run this again")
}

func ownConfig(home config.Home) string { return filepath.Join(home.Own, "halter.yaml") }

func configsDir(home config.Home) string { return filepath.Join(home.Data, "configs") }

// recordOf returns the path of the file that holds a config's path. Its name is also a checksum of its content.
func recordOf(home config.Home, file string) string {
	return filepath.Join(configsDir(home), fmt.Sprintf("%.16x", sha256.Sum256([]byte(file))))
}

// Enrol records that a config file outside the home uses the home's packages, so that [Prune] keeps them.
func Enrol(ctx context.Context, home config.Home) error {
	record := recordOf(home, home.Config)
	if known, _ := os.ReadFile(record); string(known) == home.Config || home.Config == ownConfig(home) {
		return nil
	}
	// Taking the lock waits for any running prune, which has not seen this record, to end before the caller relies on
	// a package.
	return home.Hold(ctx, func(*config.State) error { return atomicfile.WritePrivate(record, []byte(home.Config)) })
}

// readDirIfExists is os.ReadDir, except that a missing folder counts as empty.
func readDirIfExists(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

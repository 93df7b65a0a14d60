package project

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/textfile"
)

// cargoSettings holds the part of Cargo's config that says where crates come from.
type cargoSettings struct {
	Source map[string]struct {
		ReplaceWith string `toml:"replace-with"`
		Registry    string
	}
	Registries map[string]struct{ Index string }
}

func readTOML(path string, into any) error {
	data, err := textfile.ReadAtMost(path, maxRead)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || toml.Unmarshal([]byte(textfile.DecodeLossy(data)), into) != nil {
		return fmt.Errorf("%s cannot be read as TOML", path) // The parser's message could quote a token.
	}
	return nil
}

func (p *Proposal) addCargo(ctx context.Context) {
	home := p.tools.folder("CARGO_HOME", ".cargo")
	var settings cargoSettings
	if err := readTOML(filepath.Join(home, "config.toml"), &settings); err != nil {
		p.unknownRegistry("Rust", err)
		return
	}
	index := func(address, setting string) string {
		plain, sparse := strings.CutPrefix(address, "sparse+")
		if plain = p.addRegistry(plain, setting); plain != "" {
			p.addCrateDownloads(home, plain, setting)
		}
		if sparse {
			return "sparse+" + plain
		}
		return plain
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(settings.Source)) {
		if source := settings.Source[name]; source.ReplaceWith != "" {
			lines = append(lines, fmt.Sprintf("source.%q.replace-with = %q", name, source.ReplaceWith))
		} else if source.Registry != "" {
			lines = append(lines, fmt.Sprintf("source.%q.registry = %q", name, index(source.Registry, "Cargo's source "+name)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Registries)) {
		if address := settings.Registries[name].Index; address != "" {
			lines = append(lines, fmt.Sprintf("registries.%q.index = %q", name, index(address, "Cargo's registry "+name)))
		}
	}
	p.setDotfile(".cargo/config.toml", lines...)
	if settings.Source["crates-io"].ReplaceWith != "" {
		return
	} else if host, err := p.tools.defaultCrateIndex(ctx); err != nil {
		p.unknownRegistry("Rust", err)
	} else {
		index("https://"+host, "Cargo's default registry")
	}
}

// addCrateDownloads grants the host from which an index has its crates downloaded. Cargo keeps that in its cache.
func (p *Proposal) addCrateDownloads(cargoHome, index, setting string) {
	_, rest, _ := strings.Cut(index, "://")
	host, _, _ := strings.Cut(strings.Replace(rest, ":", "/", 1), "/")
	cached, _ := fs.Glob(os.DirFS(cargoHome), "registry/index/"+host+"-????????????????/config.json")
	for _, name := range cached {
		var config struct{ DL string }
		if data, _ := textfile.ReadAtMost(filepath.Join(cargoHome, name), maxRead); json.Unmarshal(data, &config) == nil {
			p.addRegistry(config.DL, "the downloads of "+setting)
		}
	}
}

var crateCache = lazyregexp.New(`registry[/\\]+index[/\\]+([\w.-]+)-[0-9a-f]{16}`)

// defaultCrateIndex returns the host of the index that Cargo uses by default. No command prints it, but the folder of its
// cache is named for it, and Cargo logs that path when it fails to find a crate offline.
func (t userTools) defaultCrateIndex(ctx context.Context) (string, error) {
	scratch, err := os.MkdirTemp("", "halter-cargo")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	_, err = t.outputWith(ctx, []string{"CARGO_HOME=" + scratch, "CARGO_LOG=cargo::sources::registry=debug"}, "cargo", "install", "--offline", "none")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if match := crateCache.FindSubmatch(exit.Stderr); match != nil {
			return string(match[1]), nil
		}
	}
	return "", fmt.Errorf("cargo could not be asked: %w", err)
}

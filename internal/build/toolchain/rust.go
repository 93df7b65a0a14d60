package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/message/hint"
)

// Rust compiles the crate in dir for wasm32-unknown-unknown, or for wasm32-wasip1 if the crate's
// .cargo/config.toml names that.
func Rust(ctx context.Context, dir string) ([]byte, error) {
	if _, err := exec.LookPath("cargo"); err != nil {
		return nil, hint.With(errors.New("the plugin is written in Rust, and there is no cargo on the PATH"), "install Rust from https://rustup.rs, or name a built module with `wasm:`")
	}
	// Cargo resolves symbolic links, so the real path is the one to keep out of the module.
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	target := rustTarget(dir)
	home, _ := os.UserHomeDir()
	crates := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(home, ".cargo"))
	// Panic messages contain source paths. Passed with --config, these flags add to those in Cargo's own files.
	flags, _ := json.Marshal([]string{"--remap-path-prefix=" + dir + "=/plugin", "--remap-path-prefix=" + crates + "=/cargo"})
	args := []string{"build", "--release", "--quiet", "--target", target, "--message-format=json-render-diagnostics"}
	for _, table := range flagTables(dir, crates, target) {
		args = append(args, "--config", table+".rustflags="+string(flags))
	}
	messages, err := run(ctx, dir, nil, "cargo", args...)
	if err != nil {
		if strings.Contains(err.Error(), "target may not be installed") {
			err = hint.With(errors.New("this Rust cannot compile for "+target), "rustup target add %s", target)
		}
		return nil, err
	}
	var module string
	for line := range bytes.Lines(messages) {
		var message struct{ Filenames []string }
		_ = json.Unmarshal(line, &message) // build scripts may print other lines
		for _, name := range message.Filenames {
			if filepath.Ext(name) == ".wasm" {
				module = name // the crate itself is built last
			}
		}
	}
	if module == "" {
		return nil, hint.With(errors.New("cargo made no Wasm module"), `add crate-type = ["cdylib"] under [lib] in Cargo.toml`)
	}
	return os.ReadFile(module)
}

func rustTarget(dir string) string {
	if config, _ := os.ReadFile(filepath.Join(dir, ".cargo", "config.toml")); bytes.Contains(config, []byte("wasm32-wasip1")) {
		return "wasm32-wasip1"
	}
	return "wasm32-unknown-unknown"
}

// flagTables returns the tables of Cargo's config from which a build may take its flags. Cargo uses the flags
// in [build] only if no table for the target has any.
func flagTables(dir, cargoHome, target string) []string {
	folders := []string{cargoHome}
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		folders = append(folders, filepath.Join(dir, ".cargo"))
	}
	tables := []string{"build"}
	for _, folder := range folders {
		targets, _ := readTOML(filepath.Join(folder, "config.toml"))["target"].(map[string]any)
		for name, value := range targets {
			table, _ := value.(map[string]any)
			if _, listed := table["rustflags"].([]any); listed && (name == target || strings.HasPrefix(name, "cfg(")) {
				tables = append(tables, "target."+strconv.Quote(name))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tables)))
}

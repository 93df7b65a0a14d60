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
	"strings"

	"github.com/halter/halter/internal/hint"
)

// Rust compiles the crate in dir for wasm32-unknown-unknown, or for wasm32-wasip1 if the crate's
// .cargo/config.toml names that.
func Rust(ctx context.Context, dir string) ([]byte, error) {
	if _, err := exec.LookPath("cargo"); err != nil {
		return nil, hint.With(errors.New("the plugin is written in Rust, and there is no cargo on the PATH"), "install Rust from https://rustup.rs, or name a built module with `wasm:`")
	}
	target := "wasm32-unknown-unknown"
	if config, _ := os.ReadFile(filepath.Join(dir, ".cargo", "config.toml")); bytes.Contains(config, []byte("wasm32-wasip1")) {
		target = "wasm32-wasip1"
	}
	home, _ := os.UserHomeDir()
	crates := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(home, ".cargo"))
	// Panic messages hold source paths. As config, the flags add to the crate's own.
	flags, _ := json.Marshal([]string{"--remap-path-prefix=" + dir + "=/plugin", "--remap-path-prefix=" + crates + "=/cargo"})
	messages, err := run(ctx, dir, nil, "cargo", "build", "--release", "--quiet", "--target", target,
		"--config", "build.rustflags="+string(flags), "--message-format=json-render-diagnostics")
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

package cli_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/cyclonedx"
	"github.com/halter/halter/internal/test/testenv"
)

func TestTheRustTemplateAndExampleWork(t *testing.T) {
	t.Parallel()
	cargo := testenv.Program(t, "cargo")
	libraries, _ := exec.Command("rustc", "--print", "target-libdir", "--target", "wasm32-unknown-unknown").Output()
	if found, _ := filepath.Glob(filepath.Join(filepath.Dir(string(libraries)), "lib", "libstd-*")); len(found) == 0 {
		testenv.Missing(t, "Rust's target wasm32-unknown-unknown")
	}
	u := newUser(t)
	u.env = slices.Concat(os.Environ(), u.env)
	for name, folder := range map[string]string{"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup"} {
		u.env = append(u.env, name+"="+cmp.Or(os.Getenv(name), filepath.Join(os.Getenv("HOME"), folder)))
	}
	// Both are built in one folder and with one lock, so that their crates are compiled once.
	fromExample := func(names ...string) {
		for _, name := range names {
			content, err := os.ReadFile(filepath.Join(testenv.Root(), "examples/plugins/rust", name))
			testenv.Must(t, err)
			u.write("greeter/"+name, content)
		}
	}
	if exec.Command(cargo, "fetch", "--locked", "--manifest-path", filepath.Join(testenv.Root(), "examples/plugins/rust/Cargo.toml")).Run() != nil {
		testenv.Missing(t, "the crates of examples/plugins/rust/Cargo.lock")
	}
	u.env = append(u.env, "CARGO_NET_OFFLINE=true")

	u.run("new", "greeter", "--lang", "rust")
	fromExample("Cargo.lock")
	contains(t, u.run("test", "greeter"), "2 cases passed")

	fromExample("Cargo.lock", "Cargo.toml", "plugin.yaml", "src/lib.rs")
	u.run("add", "greeter")
	contains(t, u.run("call", "slug-slugify", "text=Hello, Wörld!"), "hello-wörld")

	metadata := exec.Command(cargo, "metadata", "--format-version=1", "--filter-platform=wasm32-unknown-unknown")
	metadata.Dir, metadata.Env = filepath.Join(u.dir, "greeter"), u.env
	var crates []string
	for _, crate := range gjson.Get(testenv.Output(t, metadata), `packages.#(name!="slug")#`).Array() {
		crates = append(crates, crate.Get("name").Str+"@"+crate.Get("version").Str)
	}
	cyclonedx.Agrees(t, u.run("inspect", "slug", "--sbom"), "cargo", crates)
	if serde := gjson.Get(u.run("inspect", "slug", "--json"), `contents.dependencies.#(name=="serde")`); !serde.Get("integrity").Exists() || !serde.Get("license").Exists() {
		t.Errorf("serde lacks its hash or its licence: %s", serde)
	}
}

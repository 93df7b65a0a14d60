package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/cyclonedx"
	"github.com/halter/halter/internal/test/testenv"
)

// The SBOMs of Rust, npm and Python packages are checked where those are built: in rust_test.go, e2e/npmservers and
// e2e/sandboxservers.

func TestTheSBOMOfAGoPluginAgreesWithGo(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t), filepath.Join(testenv.Root(), "plugins", "std", "jq")
	list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{with .Version}}@{{.}}{{end}}{{end}}", ".")
	list.Dir, list.Env = dir, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	want := []string{"stdlib@" + strings.TrimPrefix(strings.Fields(testenv.Output(t, exec.Command("go", "env", "GOVERSION")))[0], "go")}
	for module := range strings.FieldsSeq(testenv.Output(t, list)) {
		if module != "github.com/halter/halter" { // That is the plugin's own module.
			want = append(want, module)
		}
	}
	cyclonedx.Agrees(t, u.run("inspect", "std/jq", "--sbom"), "golang", want)
}

func TestTheSBOMOfATypeScriptPluginAgreesWithNPM(t *testing.T) {
	t.Parallel()
	u, installed := newUser(t), filepath.Join(testenv.Root(), ".cache", "clients", "npm", "pg")
	dir := filepath.Dir(u.write("arrays/plugin.yaml", []byte("name: arrays\n")))
	if err := os.CopyFS(filepath.Join(dir, "node_modules"), os.DirFS(filepath.Join(installed, "node_modules"))); err != nil {
		testenv.Missing(t, "the packages of scripts/clients")
	}
	u.write("arrays/package.json", []byte(`{"license": "ISC", "author": {"name": "Acme"}, "repository": "acme/arrays", "dependencies": {"pg": "*"}}`))
	u.write("arrays/main.ts", []byte(`import { tool } from "halter"; import { parse } from "postgres-array";
tool({ name: "parse", description: "Parse." }, () => parse("{1,2}").join());`))
	sbom := u.run("inspect", dir, "--sbom")
	cyclonedx.Agrees(t, sbom, "npm", cyclonedx.NPMList(t, dir))
	contains(t, gjson.Get(sbom, "metadata.component").Raw, `"ISC"`, `"Acme"`, `"https://github.com/acme/arrays"`)
	contains(t, gjson.Get(sbom, `components.#(type=="framework").components.#.purl`).Raw, "pkg:npm/quickjs-wasi@")

	// A package that is only for development counts once its code is in the bundle.
	u.write("arrays/package.json", []byte(`{"devDependencies": {"pg": "*"}}`))
	if listed := gjson.Get(u.run("inspect", dir, "--json"), "contents.dependencies.#.name|@ugly").Raw; listed != `["postgres-array"]` {
		t.Errorf("the dependencies are %s", listed)
	}
}

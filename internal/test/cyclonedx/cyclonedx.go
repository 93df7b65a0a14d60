// Package cyclonedx checks an SBOM against CycloneDX's own schema, and against a toolchain's list of dependencies. It
// shares no code with halter's SBOMs.
package cyclonedx

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/testenv"
)

// Validate fails the test unless the SBOM passes the schema that scripts/clients has installed.
func Validate(t testing.TB, sbom string) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(testenv.Root(), ".cache/clients/module/cyclonedx/github.com/*/*/schema/*.json"))
	if len(files) == 0 {
		testenv.Missing(t, "CycloneDX's schema, which scripts/clients installs")
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for _, file := range files {
		text, err := os.ReadFile(file)
		testenv.Must(t, err)
		if id := gjson.GetBytes(text, "$id").Str; !strings.Contains(id, "/bom-") || strings.Contains(id, "/bom-1.6.") {
			testenv.Must(t, compiler.AddResource(id, parse(t, string(text))))
		}
	}
	schema, err := compiler.Compile("http://cyclonedx.org/schema/bom-1.6.schema.json")
	testenv.Must(t, err)
	testenv.Must(t, schema.Validate(parse(t, sbom)))
}

func parse(t testing.TB, text string) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	testenv.Must(t, err)
	return value
}

// Agrees validates the SBOM, and fails the test unless its package URLs are all of one type and name exactly the wanted
// releases. Each of those is NAME@VERSION, or NAME if it has no version.
func Agrees(t testing.TB, sbom, purlType string, want []string) {
	t.Helper()
	Validate(t, sbom)
	var got []string
	for _, purl := range gjson.Get(sbom, "components.#.purl").Array() {
		release, err := url.PathUnescape(strings.TrimPrefix(purl.Str, "pkg:"+purlType+"/"))
		testenv.Must(t, err)
		got = append(got, release)
	}
	slices.Sort(got)
	if want = slices.Compact(slices.Sorted(slices.Values(want))); len(want) < 2 || !slices.Equal(got, want) {
		t.Errorf("the SBOM lists\n%v\nand the toolchain, which must list several,\n%v", got, want)
	}
	t.Logf("the SBOM and the toolchain list %d and %d releases", len(got), len(want))
}

// NPMList returns the production dependencies that `npm ls` finds in a project's folder.
func NPMList(t testing.TB, dir string) (releases []string) {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, "npm"), "ls", "--all", "--omit=dev", "--json", "--offline", "--no-update-notifier")
	cmd.Dir = dir
	var walk func(node gjson.Result)
	walk = func(node gjson.Result) {
		for name, child := range node.Get("dependencies").Map() {
			if version := child.Get("version").Str; version != "" { // An optional package that is not installed has none.
				releases = append(releases, name+"@"+version)
			}
			walk(child)
		}
	}
	walk(gjson.Parse(testenv.Output(t, cmd)))
	return releases
}

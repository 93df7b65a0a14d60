package builtin

import (
	"github.com/halter/halter"
	"github.com/halter/halter/internal/build/javascript"
	"github.com/halter/halter/internal/format/sbom"
)

// JavaScriptLibraries returns the npm packages that the kit is made of.
func JavaScriptLibraries() []sbom.Component { return javascript.Libraries(halter.Source) }

// Contents says what is inside the module of one of the [StandardNames]. It has no commit, so that a release and a halter
// from `go install` make the same package.
func Contents(name string, module []byte) sbom.Document {
	d := sbom.Document{Origin: sbom.Origin{Repository: "https://github.com/halter/halter"}, Components: sbom.GoModules(module)}
	if inTypeScript(name) {
		d.Runtime = JavaScriptLibraries()
	}
	return d
}

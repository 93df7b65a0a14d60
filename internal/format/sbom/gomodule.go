package sbom

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"runtime/debug"
	"strings"
)

// Go's linker puts these marks around a program's list of modules. Package debug/buildinfo does not read Wasm.
const (
	modulesStart = "\x30\x77\xaf\x0c\x92\x74\x08\x02\x41\xe1\xc1\x07\xe6\xd6\x18\xe6" + "path\t"
	modulesEnd   = "\xf9\x32\x43\x31\x86\x18\x20\x72\x00\x82\x42\x10\x41\x16\xd8\xf2"
	// goProducer starts the section that names the language. The length of Go's version, and that version, follow it.
	goProducer = "\x09producers\x02\x08language\x01\x02Go"
)

// GoModules returns the modules that Go linked into a Wasm module, and Go's own library as "stdlib". It returns nil if
// Go did not build the module.
func GoModules(wasm []byte) (components []Component) {
	_, text, _ := bytes.Cut(wasm, []byte(modulesStart))
	text, _, found := bytes.Cut(text, []byte(modulesEnd))
	if !found || len(text) > maxSize {
		return nil
	}
	info, err := debug.ParseBuildInfo("path\t" + string(text))
	if err != nil {
		return nil
	}
	components = []Component{{Ecosystem: Go, Name: "stdlib", Version: goVersion(wasm)}}
	for _, module := range info.Deps {
		c, used := Component{Ecosystem: Go, Name: module.Path}, cmp.Or(module.Replace, module)
		// Code from a folder has no version, and the folder's path must stay on the builder's machine.
		if strings.HasPrefix(used.Version, "v") {
			c.Name, c.Version = used.Path, used.Version
		}
		if sum, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(used.Sum, "h1:")); err == nil && len(sum) > 0 {
			c.Integrity = "sha256:" + hex.EncodeToString(sum)
		}
		components = append(components, c)
	}
	return components
}

func goVersion(wasm []byte) string {
	at := bytes.LastIndex(wasm, []byte(goProducer))
	if at < 0 {
		return ""
	}
	rest := wasm[at+len(goProducer):]
	if len(rest) == 0 || int(rest[0]) >= len(rest) {
		return ""
	}
	version, _, _ := strings.Cut(string(rest[1:1+int(rest[0])]), " ")
	return strings.TrimPrefix(version, "go")
}

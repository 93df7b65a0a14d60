package sbom

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/package-url/packageurl-go"
)

const (
	maxSize = 8 << 20
	// maxValues bounds the memory that reading a document takes. A tree of 3,000 npm packages has about 30,000.
	maxValues = 100_000

	packageRef     = "package"
	runtimeRef     = "halter-javascript-runtime"
	commitProperty = "halter:commit"
)

var errTooLarge = fmt.Errorf("the SBOM is over the limit of %d MiB or %d values", maxSize>>20, maxValues)

func tooLarge(data []byte) bool {
	return len(data) > maxSize || bytes.Count(data, []byte(",")) > maxValues
}

// Marshal returns d as CycloneDX 1.6 in JSON, which more scanners read than any later version.
func (d *Document) Marshal() ([]byte, error) {
	own := cdx.Component{BOMRef: packageRef, Type: cdx.ComponentTypeApplication, Name: d.Name, Version: d.Version, Licenses: licenses(d.License)}
	if d.Author != "" {
		own.Authors = &[]cdx.OrganizationalContact{{Name: d.Author}}
	}
	if d.Repository != "" {
		own.ExternalReferences = &[]cdx.ExternalReference{{Type: cdx.ERTypeVCS, URL: d.Repository}}
	}
	if d.Commit != "" {
		own.Properties = &[]cdx.Property{{Name: commitProperty, Value: d.Commit}}
	}
	components := encode(d.Components, "")
	if len(d.Runtime) > 0 {
		components = append(components, cdx.Component{BOMRef: runtimeRef, Type: cdx.ComponentTypeFramework, Name: runtimeRef, Components: new(encode(d.Runtime, runtimeRef+"/"))})
	}
	bom := cdx.BOM{BOMFormat: cdx.BOMFormat, SpecVersion: cdx.SpecVersion1_6, Version: 1, Metadata: &cdx.Metadata{Component: &own}, Components: &components}
	if d.Incomplete {
		bom.Compositions = &[]cdx.Composition{{Aggregate: cdx.CompositionAggregateIncomplete, Assemblies: &[]cdx.BOMReference{packageRef}}}
	}
	data, err := json.MarshalIndent(bom, "", "  ")
	if tooLarge(data) {
		return nil, errTooLarge
	}
	return append(data, '\n'), err
}

func encode(components []Component, refPrefix string) []cdx.Component {
	list := []cdx.Component{}
	for _, c := range sorted(components) {
		namespace, name := path.Split(c.Name)
		encoded := cdx.Component{Type: cdx.ComponentTypeLibrary, Name: c.Name, Version: c.Version, Licenses: licenses(c.License), Hashes: hashes(c.Integrity)}
		if c.Ecosystem == Image {
			encoded.Type, namespace = cdx.ComponentTypeContainer, ""
		}
		encoded.PackageURL = packageurl.NewPackageURL(string(c.Ecosystem), strings.TrimSuffix(namespace, "/"), name, c.Version, nil, "").String()
		encoded.BOMRef = refPrefix + encoded.PackageURL
		list = append(list, encoded)
	}
	return list
}

var spdxExpression = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\(*[\w.+-]+\)*( (AND|OR|WITH) \(*[\w.+-]+\)*)*$`)
})

func licenses(text string) *cdx.Licenses {
	switch {
	case text == "":
		return nil
	case spdxExpression().MatchString(text):
		return &cdx.Licenses{{Expression: text}}
	}
	return &cdx.Licenses{{License: &cdx.License{Name: text}}}
}

func hashes(integrity string) *[]cdx.Hash {
	if sum, err := hex.DecodeString(strings.TrimPrefix(integrity, "sha256:")); err == nil && len(sum) == 32 {
		return &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: hex.EncodeToString(sum)}}
	} else if sum, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(integrity, "sha512-")); err == nil && len(sum) == 64 {
		return &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA512, Value: hex.EncodeToString(sum)}}
	}
	return nil
}

// Parse reads what [Document.Marshal] wrote. It ignores the other parts of a CycloneDX document.
func Parse(data []byte) (*Document, error) {
	if tooLarge(data) {
		return nil, errTooLarge
	}
	var bom struct { // The version is not read, so that a document in a later one still opens.
		BOMFormat    string
		Metadata     struct{ Component cdx.Component }
		Components   []cdx.Component
		Compositions []cdx.Composition
	}
	if err := json.Unmarshal(data, &bom); err != nil {
		return nil, fmt.Errorf("the SBOM is damaged: %w", err)
	} else if bom.BOMFormat != cdx.BOMFormat {
		return nil, errors.New("the SBOM is not in the CycloneDX format")
	}
	own := bom.Metadata.Component
	d := &Document{Name: own.Name, Version: own.Version, Origin: Origin{License: licenseOf(own)}}
	for _, author := range all(own.Authors) {
		d.Author = author.Name
	}
	for _, reference := range all(own.ExternalReferences) {
		if reference.Type == cdx.ERTypeVCS {
			d.Repository = reference.URL
		}
	}
	for _, property := range all(own.Properties) {
		if property.Name == commitProperty {
			d.Commit = property.Value
		}
	}
	d.Incomplete = slices.ContainsFunc(bom.Compositions, func(c cdx.Composition) bool { return c.Aggregate != cdx.CompositionAggregateComplete })
	for _, c := range bom.Components {
		if c.BOMRef != runtimeRef {
			d.Components = append(d.Components, decode(c))
		}
		for _, library := range all(c.Components) {
			d.Runtime = append(d.Runtime, decode(library))
		}
	}
	return d, nil
}

func decode(c cdx.Component) Component {
	ecosystem, _, _ := strings.Cut(strings.TrimPrefix(c.PackageURL, "pkg:"), "/")
	decoded := Component{Ecosystem: Ecosystem(ecosystem), Name: c.Name, Version: c.Version, License: licenseOf(c)}
	for _, hash := range all(c.Hashes) {
		if sum, err := hex.DecodeString(hash.Value); err == nil && hash.Algorithm == cdx.HashAlgoSHA512 {
			decoded.Integrity = "sha512-" + base64.StdEncoding.EncodeToString(sum)
		} else if hash.Algorithm == cdx.HashAlgoSHA256 {
			decoded.Integrity = "sha256:" + hash.Value
		}
	}
	return decoded
}

func licenseOf(c cdx.Component) string {
	var names []string
	for _, choice := range all(c.Licenses) {
		license := cmp.Or(choice.License, &cdx.License{})
		names = append(names, cmp.Or(choice.Expression, license.ID, license.Name))
	}
	return strings.Join(names, ", ")
}

// all returns the elements of one of the library's optional lists.
func all[S ~[]E, E any](list *S) S {
	if list == nil {
		return nil
	}
	return *list
}

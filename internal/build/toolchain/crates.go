package toolchain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/format/tomlfile"
)

// Crates returns what the crate in dir says of itself, and the crates that [Rust] compiles for it. Those include macros
// and the dependencies of build scripts, since they too decide what is in the module.
func Crates(ctx context.Context, dir string) (d sbom.Document, err error) {
	tree, err := run(ctx, dir, nil, "cargo", "tree", "--quiet", "--color=never", "--target", rustTarget(dir), "--edges=normal,build", "--prefix=none", "--format={p}\t{l}\t{r}\t")
	if err != nil {
		return d, err
	}
	sums := checksums(dir)
	for n, line := range strings.Split(strings.TrimSpace(string(tree)), "\n") {
		fields := strings.Split(line+"\t\t", "\t")
		release := strings.Fields(fields[0]) // The name and the version may be followed by a path of this machine.
		if n == 0 {
			d.License, d.Repository = fields[1], fields[2]
		} else if len(release) >= 2 {
			c := sbom.Component{Ecosystem: sbom.Rust, Name: release[0], Version: strings.TrimPrefix(release[1], "v"), License: fields[1]}
			c.Integrity = sums[c.Name+" "+c.Version]
			d.Components = append(d.Components, c)
		}
	}
	own, _ := readTOML(filepath.Join(dir, "Cargo.toml"))["package"].(map[string]any)
	if authors, _ := own["authors"].([]any); len(authors) > 0 {
		d.Author, _ = authors[0].(string)
	}
	return d, nil
}

// checksums returns the hashes in the nearest Cargo.lock, by name and version.
func checksums(dir string) map[string]string {
	var crates []any
	for last := ""; crates == nil && dir != last; last, dir = dir, filepath.Dir(dir) {
		crates, _ = readTOML(filepath.Join(dir, "Cargo.lock"))["package"].([]any)
	}
	sums := map[string]string{}
	for _, crate := range crates {
		fields, _ := crate.(map[string]any)
		if sum, ok := fields["checksum"].(string); ok {
			sums[fmt.Sprintf("%v %v", fields["name"], fields["version"])] = "sha256:" + sum
		}
	}
	return sums
}

// readTOML returns nothing for a file that is missing or wrong. Cargo reports what is wrong with it.
func readTOML(name string) map[string]any {
	text, _ := os.ReadFile(name)
	table, _ := tomlfile.Decode(string(text))
	return table
}

package promises_test

import (
	"regexp"
	"strings"
	"testing"
)

// typeScriptNames adds what the module "halter" exports, and the members of its interfaces and objects. It relies on
// the formatter, which indents each level by two spaces.
func (s surface) typeScriptNames(t *testing.T) {
	export := regexp.MustCompile(`^  export (function|const|interface|type) (\w+)`)
	member := regexp.MustCompile(`^    (?:readonly )?(\w+\??)[:(<]`)
	var owner string
	for line := range strings.Lines(read(t, "../../js/sdk/halter.d.ts")) {
		if found := export.FindStringSubmatch(line); found != nil {
			s.add("typescript %s %s", found[1], found[2])
			if owner = ""; strings.HasSuffix(line, "{\n") {
				owner = found[2]
			}
		} else if found := member.FindStringSubmatch(line); found != nil && owner != "" {
			s.add("typescript %s.%s", owner, found[1])
		}
	}
}

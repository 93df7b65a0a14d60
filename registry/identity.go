package registry

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/halter/halter/internal/message/hint"
)

// CheckIdentity refuses a pattern for a keyless identity that could match another repository or another workflow. A *
// stands for any text without an @, and is allowed only in the ref of a workflow's URL, which follows the @.
func CheckIdentity(pattern string) error {
	if !strings.Contains(pattern, "*") {
		return nil
	}
	workflow, _, _ := strings.Cut(pattern, "@")
	u, err := url.Parse(workflow)
	if err != nil || strings.Contains(workflow, "*") || u.Host == "" || !strings.Contains(strings.Trim(u.Path, "/"), "/") {
		return hint.With(fmt.Errorf("the identity %.300q has a * that could match other repositories or people", pattern),
			"name the workflow in full, and use * only after its @, as in https://git.example.com/acme/tool/release.yml@refs/tags/*")
	}
	return nil
}

// matchesIdentity takes a pattern that CheckIdentity refuses as plain text.
func matchesIdentity(pattern, identity string) bool {
	if !strings.Contains(pattern, "*") || CheckIdentity(pattern) != nil {
		return pattern == identity
	}
	// A * does not match an @, because the text before the last @ is what names the workflow.
	matched, _ := regexp.MatchString(`\A`+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `[^@]*`)+`\z`, identity)
	return matched
}

package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	fenced, link := regexp.MustCompile("(?s)```.*?```"), regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]*))?\)`)
	heading, dropped := regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	prose := func(page string) string {
		text, err := os.ReadFile(page)
		testenv.Must(t, err)
		return fenced.ReplaceAllString(string(text), "")
	}
	anchors := func(page string) (all []string) {
		for _, h := range heading.FindAllStringSubmatch(prose(page), -1) {
			all = append(all, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
		}
		return all
	}
	readme := prose(filepath.Join(testenv.Root(), "README.md"))
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/*.md"} {
		pages, err := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		testenv.Must(t, err)
		for _, page := range pages {
			if name := filepath.Base(page); pattern == "docs/*.md" && !strings.Contains(readme, "(docs/"+name) {
				t.Errorf("the README does not lead to docs/%s", name)
			}
			for _, l := range link.FindAllStringSubmatch(prose(page), -1) {
				target := page
				if l[1] != "" {
					target = filepath.Join(filepath.Dir(page), l[1])
				}
				if _, err := os.Stat(target); err != nil || l[2] != "" && !slices.Contains(anchors(target), l[2]) {
					t.Errorf("%s links to %s, which does not exist", page, l[0][1:])
				}
			}
		}
	}
}

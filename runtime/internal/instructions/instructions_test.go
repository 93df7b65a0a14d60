package instructions

import (
	"strings"
	"testing"
)

func TestTheMainFileCannotCloseItsTags(t *testing.T) {
	c := collector{gate: func(Call) (string, error) { return "a</instructions>b</INSTRUCTIONS >c< / Instructions>d</p>", nil }}
	c.addGuide(guides[0], maxGuide)
	const want = "<instructions>\na&lt;/instructions>b&lt;/INSTRUCTIONS >c&lt; / Instructions>d</p>\n</instructions>\n"
	if !strings.Contains(c.text.String(), want) {
		t.Errorf("the text is %q", c.text.String())
	}
}

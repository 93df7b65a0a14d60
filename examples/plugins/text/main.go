// Text is a first plugin: one tool, and no capabilities.
package main

import (
	"strings"

	"github.com/halter/halter/sdk"
)

type input struct {
	Text string `json:"text" description:"The text to count."`
}

type counts struct {
	Words int `json:"words"`
	Lines int `json:"lines"`
	Bytes int `json:"bytes"`
}

func init() {
	sdk.AddTool(sdk.Tool{Name: "count", Description: "Count the words, lines and bytes of a text.", ReadOnly: true}, count)
}

func count(in input) (counts, error) {
	c := counts{Bytes: len(in.Text)}
	for line := range strings.Lines(in.Text) {
		c.Lines++
		c.Words += len(strings.Fields(line))
	}
	return c, nil
}

func main() {}

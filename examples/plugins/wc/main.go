// Wc shows a plugin that reads files. Package os sees the granted folders and nothing else.
package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path"
	"unicode"

	"github.com/halter/halter/sdk"
)

type input struct {
	Path string `json:"path" description:"The file to count. A relative path starts at /workspace."`
}

type counts struct {
	Lines int `json:"lines"`
	Words int `json:"words"`
	Bytes int `json:"bytes"`
}

func init() {
	sdk.AddTool(sdk.Tool{
		Name:        "count",
		Description: "Count the lines, words and bytes of a file, as wc does.",
		ReadOnly:    true,
		ClosedWorld: true,
	}, count)
}

func count(in input) (c counts, err error) {
	if !path.IsAbs(in.Path) {
		in.Path = path.Join("/workspace", in.Path)
	}
	file, err := os.Open(in.Path)
	if err != nil {
		return c, err
	}
	defer file.Close()

	text := bufio.NewReaderSize(file, 32<<10)
	for inWord := false; ; {
		r, size, err := text.ReadRune()
		if errors.Is(err, io.EOF) {
			return c, nil
		} else if err != nil {
			return c, err
		}
		c.Bytes += size
		if r == '\n' {
			c.Lines++
		}
		if !inWord && !unicode.IsSpace(r) {
			c.Words++
		}
		inWord = !unicode.IsSpace(r)
	}
}

func main() {}

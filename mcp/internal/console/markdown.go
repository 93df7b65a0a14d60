package console

import (
	"bytes"
	"html/template"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// maxMarkdown is the longest text that is formatted, because some texts take quadratic time.
const maxMarkdown = 32 << 10

var converter = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		// The content policy forbids the style attribute, with which a table is otherwise aligned.
		goldmark.WithExtensions(extension.Strikethrough, extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(inert{}, 0))),
	)
})

// markdown formats a model's reply.
func markdown(text string) template.HTML {
	var out bytes.Buffer
	if len(text) > maxMarkdown || converter().Convert([]byte(readable(text)), &out) != nil {
		return template.HTML(`<p class="prose">` + template.HTMLEscapeString(readable(text)) + "</p>")
	}
	return template.HTML(readable(out.String())) // An entity may have become a control character.
}

// inert shows a reply's HTML, links and images as text. A model can be talked into putting private data in an address,
// so an address must be read before it is visited.
type inert struct{}

func (inert) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindLink, ast.KindImage, ast.KindAutoLink, ast.KindRawHTML, ast.KindHTMLBlock} {
		r.Register(kind, func(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
			if entering {
				return ast.WalkContinue, nil
			}
			_, err := w.WriteString(asText(node, source))
			return ast.WalkContinue, err
		})
	}
}

// asText returns the HTML that follows a node's children.
func asText(node ast.Node, source []byte) string {
	escape := func(text []byte) string { return template.HTMLEscapeString(string(text)) }
	switch n := node.(type) {
	case *ast.Link:
		return " (<code>" + escape(n.Destination) + "</code>)"
	case *ast.Image:
		return " (image at <code>" + escape(n.Destination) + "</code>)"
	case *ast.AutoLink:
		return "<code>" + escape(n.Label(source)) + "</code>"
	case *ast.RawHTML:
		return escape(n.Segments.Value(source))
	case *ast.HTMLBlock:
		text := escape(n.Lines().Value(source))
		if n.HasClosure() {
			text += escape(n.ClosureLine.Value(source))
		}
		return `<p class="prose">` + text + "</p>"
	}
	return ""
}

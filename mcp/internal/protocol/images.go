package protocol

import (
	"context"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/picture"
	"github.com/halter/halter/runtime"
)

// sentAsImage matches the types for which a client may send even an attachment to its model as an image.
var sentAsImage = lazyregexp.New(`(?i)^image/(png|jpe?g|gif|webp)`)

// fitImages keeps a tool's images from ending the client's conversation. An image that cannot be made acceptable is
// attached as a file, and keeps its type unless that would make a client send it as an image.
func fitImages(ctx context.Context, content []runtime.Content) []runtime.Content {
	var batch picture.Batch
	for i := range len(content) {
		part := content[i]
		if part.Type != "image" {
			continue
		}
		fitted, err := batch.Fit(ctx, part.Data)
		if err != nil {
			fitted.Notice = "An image is attached as a file, because " + err.Error() + "."
			if part.MIMEType == "" || sentAsImage.MatchString(part.MIMEType) {
				part.MIMEType = "application/octet-stream"
			}
			content[i] = runtime.Content{Type: "resource", Resource: encode(map[string]any{"uri": "halter:image", "mimeType": part.MIMEType, "blob": part.Data})}
		} else {
			content[i].Data, content[i].MIMEType = fitted.Data, fitted.MIMEType
		}
		if fitted.Notice != "" {
			content = append(content, runtime.Content{Type: "text", Text: fitted.Notice})
		}
	}
	return content
}

package sdk

import (
	"encoding/base64"
	"strconv"

	"github.com/halter/halter/sdk/internal/codec"
)

// Content is one part of a result or a message: [Text], an [Image], [Audio], a [Document] or a [Link].
type Content interface {
	appendContent(out []byte) []byte
}

// Text is content for a model to read.
type Text string

// An Image is a picture, such as an "image/png".
type Image struct {
	Data     []byte
	MIMEType string
}

// Audio is a sound, such as an "audio/wav".
type Audio struct {
	Data     []byte
	MIMEType string
}

// A Document is what a resource holds. As [Content], it is an embedded resource.
type Document struct {
	URI      string
	MIMEType string
	Text     string
	Data     []byte // if not nil, the document is binary and Text is ignored
}

// A Link points to a resource that the client may read.
type Link Resource

func (t Text) appendContent(out []byte) []byte {
	return append(codec.AppendString(append(out, `{"type":"text","text":`...), string(t)), '}')
}

func (i Image) appendContent(out []byte) []byte {
	return appendMedia(append(out, `{"type":"image"`...), i.Data, i.MIMEType)
}

func (a Audio) appendContent(out []byte) []byte {
	return appendMedia(append(out, `{"type":"audio"`...), a.Data, a.MIMEType)
}

func (d Document) appendContent(out []byte) []byte {
	return append(d.appendContents(append(out, `{"type":"resource","resource":`...)), '}')
}

func (d Document) appendContents(out []byte) []byte {
	out = codec.AppendString(append(out, `{"uri":`...), d.URI)
	out = appendOptional(out, `,"mimeType":`, d.MIMEType)
	if d.Data != nil {
		return append(base64.StdEncoding.AppendEncode(append(out, `,"blob":"`...), d.Data), `"}`...)
	}
	return append(codec.AppendString(append(out, `,"text":`...), d.Text), '}')
}

func (l Link) appendContent(out []byte) []byte {
	out = codec.AppendString(append(out, `{"type":"resource_link","uri":`...), l.URI)
	out = codec.AppendString(append(out, `,"name":`...), l.Name)
	out = appendOptional(out, `,"title":`, l.Title)
	out = appendOptional(out, `,"description":`, l.Description)
	out = appendOptional(out, `,"mimeType":`, l.MIMEType)
	if l.Size > 0 {
		out = strconv.AppendInt(append(out, `,"size":`...), l.Size, 10)
	}
	return append(out, '}')
}

func appendMedia(out, data []byte, mimeType string) []byte {
	out = codec.AppendString(append(out, `,"mimeType":`...), mimeType)
	return append(base64.StdEncoding.AppendEncode(append(out, `,"data":"`...), data), `"}`...)
}

func appendOptional(out []byte, key, value string) []byte {
	if value == "" {
		return out
	}
	return codec.AppendString(append(out, key...), value)
}

package console

import (
	"time"

	"github.com/halter/halter/runtime"
)

const (
	// maxPart is the most that a page shows of one text in a result, and maxResult the most of the whole result.
	maxPart   = 256 << 10
	maxResult = 4 << 20
)

// A callResult is as much of a tool's result as a page shows.
type callResult struct {
	Failed   bool          `json:"failed,omitempty"`
	Approval string        `json:"approval,omitempty"`
	Took     time.Duration `json:"took"`
	// Content has each embedded resource as a text. Omitted counts the parts beyond the limit.
	Content    []runtime.Content `json:"content"`
	Omitted    int64             `json:"omitted,omitempty"`
	Structured string            `json:"structured,omitempty"`
}

func resultOf(result *runtime.Result, took time.Duration) *callResult {
	shown, room := &callResult{Failed: result.IsError, Approval: result.Approval, Took: took}, maxResult
	if len(result.Structured) > 0 {
		shown.Structured = clip(maxPart, indented(result.Structured))
	}
	for _, part := range result.Content {
		if part.Type == "resource" {
			part.Type, part.Text = "text", indented(part.Resource)
		}
		part = runtime.Content{Type: part.Type, Text: clip(maxPart, part.Text), Data: part.Data, MIMEType: part.MIMEType, URI: part.URI}
		const markup = 256
		if size := len(part.Type) + len(part.Text) + len(part.Data) + len(part.MIMEType) + len(part.URI) + markup; size <= room {
			shown.Content, room = append(shown.Content, part), room-size
		} else {
			shown.Omitted++
		}
	}
	return shown
}

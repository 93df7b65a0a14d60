package scripted

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
)

// seal returns reasoning in the form that a provider wants back. It opens only with the same binding, which names
// what the provider ties it to, such as the model.
func seal(reasoning string, binding ...any) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%.8x%s", sha256.Sum256(fmt.Append(nil, binding, reasoning)), reasoning))
}

func unseal(sealed string, binding ...any) (reasoning string, valid bool) {
	const sumLength = 16
	data, _ := base64.StdEncoding.DecodeString(sealed)
	reasoning = string(data[min(len(data), sumLength):])
	return reasoning, seal(reasoning, binding...) == sealed
}

// isGemini reports whether the model signs its calls, and refuses a call without its signature.
func (c Conversation) isGemini() bool { return strings.HasPrefix(c.Model, "gemini-3") }

// needsResponses reports whether the model refuses tools on Chat Completions.
func (c Conversation) needsResponses() bool {
	return strings.HasPrefix(c.Model, "gpt-6") && len(c.Tools) > 0 && c.Effort != "none"
}

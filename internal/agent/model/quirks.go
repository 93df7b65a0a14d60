package model

import (
	"net/http"
	"slices"
)

// quirks are the ways in which a request has to differ from the usual form. No server announces its quirks, so the
// client learns them from the server's errors.
type quirks uint32

const (
	// completionTokens sends the limit as max_completion_tokens. That is not the default, because a server that does
	// not know the name ignores it silently, while a server that needs it says so.
	completionTokens quirks = 1 << iota
	noStreamOptions
	noImages
	// noOpaque leaves out all that the provider wanted back: opaque parts, and the Extra of other parts.
	noOpaque
	// noEncryptedReasoning does not ask for encrypted reasoning, which a model that cannot reason refuses.
	noEncryptedReasoning
	// markUnsigned marks the calls that have no signature of Gemini's, because another model made them.
	markUnsigned

	// lasting are the quirks that belong to the server. The others may be caused by one conversation.
	lasting = completionTokens | noStreamOptions | noEncryptedReasoning | markUnsigned
)

// modestTokens is a size of reply that nearly every server has room for.
const modestTokens = 8192

// adapt changes the quirks or the request to avoid the failure f, and reports whether it could. Retrying cannot go on
// forever, because each quirk is added only once and MaxTokens only shrinks.
func (q *quirks) adapt(r *Request, f *failure) bool {
	const leastTokens = 1024
	invalid := f.status == http.StatusBadRequest || f.status == http.StatusUnprocessableEntity
	switch {
	case f.begun:
		return false
	case invalid && f.says("max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens") &&
		f.says("too large", "maximum allowed", "less than or equal", "valid range", "supported range", "above maximum"):
		if r.MaxTokens <= leastTokens {
			return false
		}
		r.MaxTokens = max(r.MaxTokens/2, leastTokens)
		return true
	// Some servers count the largest possible reply toward the context, or toward a rate limit.
	case f.tooLong && r.MaxTokens > modestTokens && f.says("completion", "output tokens", "max_tokens", "request too large for"):
		r.MaxTokens = modestTokens
		return true
	case f.tooLong, f.hint == useResponses:
		return false
	case invalid && f.says("max_completion_tokens"):
		return q.add(completionTokens)
	case invalid && f.says("stream_options", "include_usage"):
		return q.add(noStreamOptions)
	// llama.cpp and Ollama report a model without vision as a server error.
	case (invalid && f.says("image", "multimodal", "vision") || f.says("image input")) && holds(r.Messages, Image):
		return q.add(noImages)
	case invalid && f.says("encrypted content is not supported"):
		return q.add(noEncryptedReasoning)
	case invalid && f.says("thought_signature") && f.says("missing"):
		return q.add(markUnsigned)
	case (invalid && f.says(reasoningPhrases...) || f.says("items are not persisted")) && holds(r.Messages, Opaque):
		return q.add(noOpaque)
	}
	return false
}

// reasoningPhrases recognise a refusal of what the server sent with an earlier reply.
var reasoningPhrases = []string{"signature", "thinking", "reasoning", "encrypted", "extra_content", "provider_specific_fields", "input["}

func (q *quirks) add(quirk quirks) bool {
	known := *q&quirk != 0
	*q |= quirk
	return !known
}

// holds reports whether there is a part of some kind. A part with an Extra counts as opaque too.
func holds(messages []Message, kind string) bool {
	var is func(Part) bool
	is = func(p Part) bool {
		return p.Type == kind || kind == Opaque && p.Extra != nil || slices.ContainsFunc(p.Parts, is)
	}
	return slices.ContainsFunc(messages, func(m Message) bool { return slices.ContainsFunc(m.Parts, is) })
}

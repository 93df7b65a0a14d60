package model

import (
	"fmt"
	"unicode"
)

// droppedContext returns a warning if a server counted fewer tokens than the request can have. Ollama, for example,
// silently drops what exceeds its own context. Tokenizers split text at the ends of words, so each word is a token or more.
func droppedContext(sent Request, counted int64) string {
	const leastWords, usualBytes = 1000, 5
	if counted <= 0 || counted*usualBytes >= int64(size(sent)) {
		return ""
	}
	n := words(sent.System)
	for _, tool := range sent.Tools {
		n += words(tool.Description)
	}
	for _, m := range sent.Messages {
		n += wordsIn(m.Parts)
	}
	if n < leastWords || counted >= n*9/10 {
		return ""
	}
	return fmt.Sprintf("the model's server counted %d tokens in a conversation of %d words, so it seems to have dropped a part. %s", counted, n, raiseContext)
}

const raiseContext = "Raise the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama), and set model.context in halter.yaml to the same number"

func wordsIn(parts []Part) (n int64) {
	for _, p := range parts {
		n += words(p.Text) + words(p.Arguments) + wordsIn(p.Parts)
	}
	return n
}

func words(text string) (n int64) {
	inside := false
	for _, r := range text {
		was := inside
		if inside = unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit); inside && !was {
			n++
		}
	}
	return n
}

// Package model speaks to language models, in three wire formats: Anthropic's Messages, and OpenAI's Responses and
// Chat Completions.
package model

import (
	"context"
	"encoding/json"
	"errors"
)

// A Model answers conversations. It is safe for concurrent use.
type Model interface {
	// Reply asks for the next message, and retries after a temporary failure. It calls watch as the reply arrives.
	// The error may be [ErrTooLong], and never contains the key.
	Reply(ctx context.Context, request Request, watch func(Delta)) (*Reply, error)
	// Origin is a short text that identifies this model at this server. See [Message.Origin].
	Origin() string
}

// ErrTooLong is the error for a conversation that does not fit in the model's context.
var ErrTooLong = errors.New("the conversation is too long for the model")

// A KeyError is a failure that another key may cure.
type KeyError struct{ error }

func (e KeyError) Unwrap() error { return e.error }

// An OutageError is a failure that may pass by itself.
type OutageError struct{ error }

func (e OutageError) Unwrap() error { return e.error }

// A Request is a conversation so far. It begins and ends with the user, and may have several
// messages of one role in a row.
type Request struct {
	System   string
	Tools    []Tool
	Messages []Message
	// MaxTokens is the most tokens in the reply, including its reasoning.
	MaxTokens int
	// Reasoning is how much the model should think, such as "none" or "high". If it is empty, the server decides.
	Reasoning string
	// NoCalls forbids calls of Tools in this reply.
	NoCalls bool

	// origin is the Origin of the model that is asked.
	origin string
}

// A Tool describes a tool that the model may call.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// The roles of messages.
const (
	User      = "user"
	Assistant = "assistant"
)

// A Message is what one side said. Each of its calls has a result in the user's messages that follow, and those
// results come before any other part.
type Message struct {
	Role  string
	Parts []Part
	// Origin is that of the model which wrote the message. No other model is sent its opaque parts or any [Part.Extra].
	// It is empty for a reply that an early release stored, which any model of the same wire format is sent whole.
	Origin string
}

// The kinds of parts.
const (
	Text   = "text"
	Image  = "image"
	Call   = "call"
	Result = "result"
	// Opaque is data that a provider wants back unchanged, such as signed reasoning.
	Opaque = "opaque"
)

// A Part is one piece of a message. Its JSON is stored with runs.
type Part struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	// MIMEType and Data hold an image. In an opaque part, they hold the wire format's name and the provider's JSON.
	MIMEType string `json:"mime_type,omitempty"`
	Data     []byte `json:"data,omitempty"`
	// ID joins a result to its call. It is never empty, and is unique among the calls of one reply.
	ID string `json:"id,omitempty"`
	// Name and Arguments are those of a call, as the model wrote them. Arguments may be invalid JSON.
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	// Parts are the texts and images of a result.
	Parts   []Part `json:"parts,omitempty"`
	IsError bool   `json:"is_error,omitempty"`
	// Extra is a JSON object that came with a text or a call, and that the provider wants back with it, such as a signature.
	Extra []byte `json:"extra,omitempty"`
}

// A Delta reports progress on a reply that is still arriving.
type Delta struct {
	Text string
	// Retry, if set, says why the attempt failed and when the next attempt begins. Discard the text so far.
	Retry string
}

// A Stop is why a reply ended.
type Stop string

// The reasons for a reply to end.
const (
	// Finished is the end of the model's turn, with or without calls.
	Finished Stop = "finished"
	// Truncated means that MaxTokens ran out, and Overflowed that the context did. The last call may be incomplete.
	Truncated  Stop = "truncated"
	Overflowed Stop = "overflowed"
	// Paused asks for the same conversation again, with this reply at its end.
	Paused Stop = "paused"
	// Refused means that the model or a content filter refused to answer.
	Refused Stop = "refused"
)

// A Reply is the model's next message.
type Reply struct {
	Parts []Part
	Stop  Stop
	Usage Usage
	// Forgot is set if the server refused the earlier reasoning, and so the reply was made without it. Later requests
	// must leave that reasoning out too.
	Forgot bool
	// Warning, if set, says that the server seems to have dropped a part of the conversation.
	Warning string
}

// Usage counts tokens. Input includes the tokens that were read from the cache or written to it, and Output includes
// those of Reasoning.
type Usage struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read,omitempty"`
	CacheWrite int64 `json:"cache_write,omitempty"`
	Reasoning  int64 `json:"reasoning,omitempty"`
}

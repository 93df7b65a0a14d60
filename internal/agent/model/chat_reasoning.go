package model

import (
	"encoding/json"
	"maps"
	"strings"
)

// chatReasoning is what servers add to a message of Chat Completions, and want back under the same names.
type chatReasoning struct {
	ReasoningContent string `json:"reasoning_content,omitempty"`
	Reasoning        string `json:"reasoning,omitempty"`
	// LiteLLM sends Anthropic's thinking as ThinkingBlocks and OpenAI's reasoning as Items. OpenRouter sends Details.
	ThinkingBlocks []reasoningPiece `json:"thinking_blocks,omitempty"`
	Items          []reasoningPiece `json:"reasoning_items,omitempty"`
	Details        []reasoningPiece `json:"reasoning_details,omitempty"`
	// Google signs a message that has no calls in ExtraContent.
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

// A reasoningPiece is a block of reasoning, or the part of a block that one chunk has.
type reasoningPiece map[string]json.RawMessage

func (p reasoningPiece) text(field string) (text string) {
	_ = json.Unmarshal(p[field], &text) // a field that is absent or not a string has no text
	return text
}

// joinPieces joins the pieces of each block. A block's text arrives bit by bit, and its signature ends it.
func joinPieces(pieces []reasoningPiece) (blocks []reasoningPiece) {
	textFields := map[string]string{"thinking": "thinking", "reasoning.text": "text", "reasoning.summary": "summary"}
	for len(pieces) > 0 {
		kind, index := pieces[0].text("type"), string(pieces[0]["index"])
		field := textFields[kind]
		if field == "" {
			blocks, pieces = append(blocks, pieces[0]), pieces[1:]
			continue
		}
		var whole strings.Builder
		block, signed := reasoningPiece{}, false
		for ; !signed && len(pieces) > 0 && pieces[0].text("type") == kind && string(pieces[0]["index"]) == index; pieces = pieces[1:] {
			maps.Copy(block, pieces[0])
			// LiteLLM repeats the whole text with the signature.
			if signed = block.text("signature") != ""; !signed || pieces[0].text(field) != whole.String() {
				whole.WriteString(pieces[0].text(field))
			}
		}
		block[field], _ = json.Marshal(whole.String()) // any string can be encoded
		if signed || kind != "thinking" {              // Anthropic refuses thinking that was cut off before its signature
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// callExtra is the [Part.Extra] of a call. Gemini's signature is in ExtraContent, or behind LiteLLM in ProviderFields.
type callExtra struct {
	ExtraContent   json.RawMessage `json:"extra_content,omitempty"`
	ProviderFields json.RawMessage `json:"provider_specific_fields,omitempty"`
}

// or returns e, with the fields that it lacks taken from other. A field that is null counts as absent.
func (e callExtra) or(other callExtra) callExtra {
	return callExtra{objectOr(e.ExtraContent, other.ExtraContent), objectOr(e.ProviderFields, other.ProviderFields)}
}

func objectOr(value, other json.RawMessage) json.RawMessage {
	if len(value) > len("{}") && isObject(value) {
		return value
	}
	return other
}

// unsigned is what Google documents as the signature of a call that Gemini did not make.
var unsigned = json.RawMessage(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)

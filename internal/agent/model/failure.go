package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

const checkKey = "check the key that model.secret names in halter.yaml"

const checkAddress = "check model.provider, model.api, model.name and model.base_url in halter.yaml; an OpenAI-compatible URL mostly ends in /v1"

const useResponses = "set model.api in halter.yaml to responses"

// A failure is why an attempt gave no reply.
type failure struct {
	host          string
	status        int
	message, hint string
	// said is the server's message and codes in lower case. Use it only for matching, because it may contain the key.
	said string
	// passing is set if the same request may succeed later. after is how long the server asks the client to wait.
	passing bool
	after   time.Duration
	tooLong bool
	// unreachable is set if no connection was made. begun is set if part of a reply had arrived.
	unreachable, begun bool
}

func (f *failure) Error() string {
	const limit = 400
	message := strings.Join(strings.Fields(f.message), " ")
	if len(message) > limit {
		message = strings.ToValidUTF8(message[:limit], "") + "…"
	}
	what := "failed"
	if f.status != 0 {
		what = "answered " + strconv.Itoa(f.status)
	}
	return fmt.Sprintf("the model's server %s %s: %s", f.host, what, printable.Line(cmp.Or(message, "it gave no reason")))
}

// final returns the error for the caller, with a remark on why there is no further attempt.
func (f *failure) final(remark string) error {
	err := fmt.Errorf("%s%s", f.Error(), remark)
	if f.hint == checkKey {
		err = KeyError{err}
	} else if f.passing {
		err = OutageError{err}
	}
	if f.tooLong {
		return fmt.Errorf("%w: %w", ErrTooLong, err)
	} else if f.hint != "" {
		return hint.With(err, "%s", f.hint)
	}
	return err
}

func (f *failure) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(f.said, phrase) })
}

func responseFailure(status int, header http.Header, body []byte) *failure {
	f := parseFailure(body)
	f.status, f.after = status, retryAfter(header, time.Now())
	f.classify()
	if header.Get("X-Should-Retry") == "false" {
		f.passing = false
	}
	return f
}

// streamFailure reads an error that arrived as an event, after the response's status had been sent.
func streamFailure(event []byte) *failure {
	f := parseFailure(event)
	if f.status == 0 && f.says("invalid_request_error", "authentication_error", "permission_error", "billing_error", "not_found_error", "invalid_prompt", "invalid_encrypted_content") {
		f.status = http.StatusBadRequest
	}
	f.classify()
	return f
}

// parseFailure finds the message, wherever in the body this server puts it.
func parseFailure(body []byte) *failure {
	f := &failure{message: string(body)}
	var value any
	if json.Unmarshal(body, &value) == nil {
		f.said = fmt.Sprint(value)
		f.message = fmt.Sprint(f.innermost(value))
	}
	f.said = strings.ToLower(cmp.Or(f.said, f.message))
	return f
}

func (f *failure) innermost(value any) any {
	switch value := value.(type) {
	case []any:
		if len(value) > 0 {
			return f.innermost(value[0])
		}
	case map[string]any:
		if code, err := strconv.Atoi(fmt.Sprint(value["code"])); err == nil && code >= 400 && code < 600 {
			f.status = code
		}
		if _, nested := value["error"].(map[string]any); nested {
			return f.innermost(value["error"])
		} else if message, ok := value["message"].(string); ok {
			return message
		}
		for _, name := range []string{"detail", "error"} {
			if message, ok := value[name].(string); ok {
				return message
			}
		}
	}
	return value
}

func (f *failure) classify() {
	switch {
	case f.status == http.StatusRequestEntityTooLarge, f.says(tooLongPhrases...):
		f.tooLong = true
	case f.status/100 == 4 && f.says("anthropic-workspace-id"):
		f.hint = "add the header anthropic-workspace-id, with the id of a workspace that the key may use, under model.headers in halter.yaml"
	case f.status/100 == 4 && f.says("use /v1/responses", "only supported in v1/responses"):
		f.hint = useResponses
	case f.says("no user query found"): // Ollama has dropped the task to make room
		f.hint = "the server has dropped a part of the conversation. " + raiseContext
	case f.status == http.StatusBadRequest && f.says("effort", "adaptive", "thinking.type", "does not support thinking"):
		f.hint = "change or remove model.reasoning in halter.yaml"
	case f.status == http.StatusUnauthorized, f.status == http.StatusForbidden:
		f.hint = checkKey
	case f.status == http.StatusPaymentRequired, f.says("insufficient_quota", "spend_limit_reached", "budget_exceeded"):
		// These errors usually have the status 429, but waiting a few minutes does not end them.
		f.hint = "check the credit and spending limits of the account"
	case f.status == http.StatusNotFound, f.status == http.StatusMethodNotAllowed, f.status == http.StatusNotImplemented:
		f.hint = checkAddress
	case f.status/100 == 3:
		f.message, f.hint = "a redirect is not followed", "set model.base_url in halter.yaml to the final address"
	case f.says("--jinja"):
		f.hint = "start llama-server with --jinja"
	default:
		f.passing = f.status == 0 || f.status >= http.StatusInternalServerError || slices.Contains(
			[]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests}, f.status)
	}
}

// tooLongPhrases recognise a conversation that is too long. Most are prose, because few servers have an error code for it.
var tooLongPhrases = []string{
	"prompt is too long", "prompt_too_long", "exceed context limit", // Anthropic
	"context_length_exceeded", "exceeds the context window", "request too large for", // OpenAI; the last is for the limit of tokens a minute
	"maximum context length", "maximum model length", "context length is only", // vLLM
	"exceed_context_size", "exceeds the available context size", "context size has been exceeded", // llama.cpp
	"exceeds the context length", "prompt too long", // Ollama
	"contextwindowexceeded", "context_window_exceeded", // LiteLLM
	"input is too long", "exceeds the maximum number of tokens", "maximum prompt length", "model's context length", "reduce the length of the messages",
}

package guest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
	"github.com/halter/halter/runtime/internal/wasm"
)

// This file serves js/server, the adapter that runs a whole MCP server as a guest. Such a server expects to be told
// what its client can do, and to send and receive JSON-RPC errors.

// These are JSON-RPC's error codes.
const (
	codeNoMethod = -32601
	codeInternal = -32603
)

// capabilitiesOrAll returns the client's capabilities, or all that halter can pass on if those are not known.
func capabilitiesOrAll(declared json.RawMessage) json.RawMessage {
	if declared != nil {
		return declared
	}
	return source.AllCapabilities
}

// forward puts a server's question to the client. It returns the result or the error of a JSON-RPC response, so
// that a refusal does not end the call.
func (h *host) forward(ctx context.Context, q relay.Question) json.RawMessage {
	defer wasm.Pause(ctx)()
	answer, err := h.Client.Forward(ctx, q)
	switch {
	case err == nil:
		return rawjson.Of(map[string]any{"result": answer})
	case errors.Is(err, errors.ErrUnsupported):
		return refusal(codeNoMethod, "the client does not support "+q.Method)
	case errors.Is(err, callerr.ErrDenied):
		h.silentDenial, h.alwaysReport = err, true
		h.Access.NoteDenial(err)
		return refusal(codeInternal, err.Error())
	}
	return refusal(codeInternal, hint.Text(err))
}

func refusal(code int, message string) json.RawMessage {
	return rawjson.Of(map[string]any{"error": callerr.ServerError{Code: code, Message: message}})
}

// serverError returns the JSON-RPC error that the adapter gave in place of an answer, or nil if it gave an answer.
func serverError(answer []byte) *callerr.ServerError {
	var failed struct{ JSONRPCError callerr.ServerError }
	if !bytes.HasPrefix(answer, []byte(`{"jsonrpcError":`)) {
		return nil
	} else if json.Unmarshal(answer, &failed) != nil {
		return &callerr.ServerError{Code: codeInternal, Message: "the server answered with an error that cannot be read"}
	}
	failed.JSONRPCError.Message = printable.Text(fmt.Sprintf("%.16000s", failed.JSONRPCError.Message))
	return &failed.JSONRPCError
}

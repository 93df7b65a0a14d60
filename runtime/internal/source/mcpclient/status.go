package mcpclient

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/source"
)

var (
	errSessionExpired = errors.New("the server no longer knows the session")
	// errUnavailable marks a failure of a remote server that may pass by itself.
	errUnavailable = errors.New("the server is unavailable")

	// unknownSession matches what the SDKs and their examples say with a 400, where the specification wants a 404.
	unknownSession = regexp.MustCompile(`^(?i)(bad request: )?(no valid session id( provided)?|invalid (or missing )?session id|server not initialized|no transport found for sessionid( \S+)?)\.?$`)
	pageTitle      = regexp.MustCompile(`(?is)<title[^>]*>([^<]*)`)
)

func sessionExpired(err error) bool {
	return errors.Is(err, errSessionExpired) || errors.Is(err, transport.ErrSessionTerminated)
}

// checkStatus returns the error for a status that mcp-go would misread or word badly, and then closes the reply.
func (c *connection) checkStatus(call *source.Call, request *http.Request, response *http.Response) error {
	status := response.StatusCode
	keptOut := status == http.StatusUnauthorized || status == http.StatusForbidden
	if status < http.StatusBadRequest || request.Method != http.MethodPost && status < http.StatusInternalServerError && !keptOut {
		return nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status says enough if the rest is lost.
	response.Body = io.NopCloser(bytes.NewReader(body))
	sent, reason := messageOf(request), reasonIn(body)
	failure := errors.New(strings.TrimSuffix(fmt.Sprintf("the server answered %d %s: %s", status, http.StatusText(status), reason), ": "))
	overSSE := call.Plugin.Package.Server.Remote.Transport == plugins.SSE
	inSession := overSSE || request.Header.Get(transport.HeaderKeySessionID) != ""
	method := mcp.MCPMethod(sent.Text("method"))
	opening := method == mcp.MethodInitialize || method == mcp.MethodServerDiscover

	switch {
	case keptOut:
		failure = hint.With(failure, "%s", adviceOnAccess(call, status == http.StatusUnauthorized || opening || request.Method == http.MethodGet))
		c.keptOut.CompareAndSwap(nil, &failure)
		return failure
	case status == http.StatusTooManyRequests:
		return hint.With(failure, "wait a while, and try again")
	case inSession && (status == http.StatusNotFound || status == http.StatusBadRequest && unknownSession.MatchString(reason)):
		if !hasID(body, sent["id"]) {
			return fmt.Errorf("%w: %w", errSessionExpired, failure)
		}
		c.retire() // The server has read this request and may have acted on it, so only the next call gets a new session.
	}
	isAnswer := !overSSE && fieldsOf(body).Text("jsonrpc") != "" && fieldsOf(fieldsOf(body)["error"]) != nil
	switch {
	case isAnswer || opening && !overSSE && status < http.StatusInternalServerError: // mcp-go tells the server's era from those.
		if status == http.StatusNotFound {
			response.StatusCode = http.StatusBadRequest // mcp-go would take a 404 for an expired session.
		}
		return nil
	case status >= http.StatusInternalServerError:
		return broke(callerr.Mark(errUnavailable, failure))
	}
	return broke(failure)
}

// messageOf returns the JSON-RPC message of a request, or nil if it has none.
func messageOf(request *http.Request) rawjson.Object {
	if request.GetBody == nil {
		return nil
	}
	body, err := request.GetBody()
	if err != nil {
		return nil
	}
	defer body.Close()
	text, _ := io.ReadAll(body) // It is in memory.
	return fieldsOf(text)
}

// fieldsOf returns nil for anything but a JSON object.
func fieldsOf(text []byte) rawjson.Object {
	if fields, err := rawjson.Parse(bytes.TrimSpace(text)); err == nil && len(fields) > 0 {
		return fields
	}
	return nil
}

// hasID reports whether a body, be it JSON or a stream of events, names the request with that id.
func hasID(body []byte, id json.RawMessage) bool {
	found, _ := regexp.Match(`"id"\s*:\s*"?`+regexp.QuoteMeta(strings.Trim(string(id), `"`))+`"?\s*[,}]`, body)
	return id != nil && found
}

// reasonIn returns what the body of a failure says, as one short line. Of a web page, that is its title.
func reasonIn(body []byte) string {
	text := strings.TrimSpace(string(body))
	if fields := fieldsOf(body); fields != nil {
		text = cmp.Or(fieldsOf(fields["error"]).Text("message"), fields.Text("error_description"), fields.Text("message"), fields.Text("detail"), fields.Text("error"), text)
	} else if title := pageTitle.FindStringSubmatch(text); title != nil {
		text = title[1]
	} else if strings.HasPrefix(text, "<") {
		return ""
	}
	return printable.Line(fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " ")))
}

// adviceOnAccess returns the hint for a 401 or a 403. mayBeKey is false if the server has let the caller in, and refuses
// only this request.
func adviceOnAccess(call *source.Call, mayBeKey bool) string {
	p := call.Plugin
	stored := slices.Clone(p.Package.Server.Secrets)
	for _, grant := range p.Grants.Secrets {
		if i := slices.Index(p.Package.Server.Secrets, grant.Name); i >= 0 {
			stored[i] = grant.Stored()
		}
	}
	switch {
	case !mayBeKey && len(stored) > 0:
		return "the server does not allow this; check the permissions of the key in " + strings.Join(stored, " and ")
	case !mayBeKey:
		return "the server does not allow this; check the permissions of your account there"
	case len(stored) > 0:
		return "check the value of " + strings.Join(stored, " and ") + ", and replace it with: halter secret set " + stored[0]
	}
	return "check that you may use this server; if it takes a key, add the plugin again with --header 'NAME: {SECRET}'"
}

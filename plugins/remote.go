package plugins

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/halter/halter/internal/format/yamlfile"
)

// BaseURL is the setting that holds the address of a remote server. Its default is the URL that the package was built from.
const BaseURL = "base_url"

// A Transport is a way to speak MCP over HTTP.
type Transport string

// The transports of a remote server.
const (
	StreamableHTTP Transport = "http"
	SSE            Transport = "sse" // the older transport, with one stream for all that the server sends
)

const (
	maxHeaders    = 32
	maxHeaderSize = 8 << 10
)

// A Remote says how to speak to a server that runs elsewhere. Its address is the setting [BaseURL].
type Remote struct {
	Transport Transport `json:"transport"`
	// Headers are sent with every request. In a value, {NAME} stands for the secret or the setting NAME.
	Headers map[string]string `json:"headers,omitempty"`
}

var headerVariable = regexp.MustCompile(`\{[A-Za-z_]\w*\}`)

// VariablesIn returns the names that a header's value or an address holds in braces.
func VariablesIn(value string) (names []string) {
	for _, variable := range headerVariable.FindAllString(value, -1) {
		names = append(names, strings.Trim(variable, "{}"))
	}
	return names
}

// Expand replaces each {NAME} in a header's value or an address with what values has for NAME.
func Expand(value string, values map[string]string) string {
	return headerVariable.ReplaceAllStringFunc(value, func(variable string) string { return values[strings.Trim(variable, "{}")] })
}

// ownHeaders are set by halter or by HTTP itself.
var ownHeaders = []string{
	"accept", "accept-encoding", "connection", "content-length", "content-type", "host", "last-event-id",
	"mcp-method", "mcp-name", "mcp-protocol-version", "mcp-session-id", "transfer-encoding",
}

// CheckHeader returns an error unless a remote server can be sent this header.
func CheckHeader(name, value string) error {
	switch {
	case len(name) > 128 || !isWord(name, "-_."):
		return fmt.Errorf("%.60q is not a header's name", name)
	case slices.Contains(ownHeaders, strings.ToLower(name)):
		return fmt.Errorf("halter sets the header %s itself", name)
	case len(value) > maxHeaderSize || strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("the value of the header %s must be one line of up to %d KiB", name, maxHeaderSize>>10)
	}
	return nil
}

func (r *Remote) check() error {
	if r == nil {
		return nil
	}
	var transport, count error
	if r.Transport != StreamableHTTP && r.Transport != SSE {
		transport = fmt.Errorf("%.40q is neither http nor sse", r.Transport)
	}
	if len(r.Headers) > maxHeaders {
		count = fmt.Errorf("a remote server may have up to %d headers", maxHeaders)
	}
	return cmp.Or(
		yamlfile.At(transport, "transport"), yamlfile.At(count, "headers"),
		yamlfile.CheckMap("headers", r.Headers, func(value, name string) error { return CheckHeader(name, value) }),
	)
}

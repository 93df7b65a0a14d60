package access

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/halter/halter/runtime/internal/callerr"
)

const readOnlyCure = "no grant lifts this; if the tool must do so, its author can take it out of read_only"

// DenyIfReadOnly returns a denial if the call is held to reading. The denial ends with doing.
func (a *Access) DenyIfReadOnly(doing string) error {
	if !a.ReadOnly {
		return nil
	}
	denial := callerr.Deny(readOnlyCure, "%s is declared read-only, so it may not %s", a.Tool, doing)
	a.Used.AddDenial(denial)
	return denial
}

// checkMethod holds a read-only call to GET and HEAD, also in the ways by which web frameworks let a request name
// another method.
func (a *Access) checkMethod(r *http.Request) error {
	if !a.ReadOnly {
		return nil
	}
	named := []string{cmp.Or(r.Method, http.MethodGet)}
	for key, values := range r.URL.Query() {
		if key = strings.ToLower(strings.TrimLeft(key, " ")); key == "_method" || key == ".method" {
			named = append(named, values...)
		}
	}
	for _, header := range []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"} {
		named = append(named, r.Header.Values(header)...)
	}
	for _, method := range named {
		if method != http.MethodGet && method != http.MethodHead {
			return a.DenyIfReadOnly("send any request but GET and HEAD")
		}
	}
	return nil
}

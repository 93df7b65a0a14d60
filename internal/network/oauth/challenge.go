package oauth

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	maxScopes    = 256
	maxScopeSize = 512
)

// A Challenge is what a server's WWW-Authenticate header says about the token that it wants.
type Challenge struct {
	// Metadata is the address of the resource's metadata.
	Metadata string   `json:"metadata,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`
	// Error says what is wrong with the token that was sent, such as insufficient_scope.
	Error string `json:"error,omitempty"`
	// DPoP is set if the server takes only tokens that are bound to a key.
	DPoP bool `json:"dpop,omitempty"`
}

// challengePart matches either a scheme, or a parameter with its quoted or bare value.
var challengePart = regexp.MustCompile(`([^\s,="]+)(?:[ \t]*(=)[ \t]*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?`)

var quotedPair = regexp.MustCompile(`\\(.)`)

// ReadChallenge reads the Bearer and DPoP challenges of a reply. It skips what it cannot read.
func ReadChallenge(header http.Header) Challenge {
	params, schemes, scheme := map[string]string{}, map[string]bool{}, ""
	for _, part := range challengePart.FindAllStringSubmatch(strings.Join(header.Values("WWW-Authenticate"), ","), 100) {
		switch name := strings.ToLower(part[1]); {
		case part[2] == "":
			scheme, schemes[name] = name, true
		case (scheme == "bearer" || scheme == "dpop") && params[name] == "" && len(part[0]) <= maxURL:
			params[name] = quotedPair.ReplaceAllString(part[3], "$1") + part[4]
		}
	}
	return Challenge{
		Metadata: params["resource_metadata"], Scopes: Scopes(strings.Fields(params["scope"])), Error: params["error"],
		DPoP: schemes["dpop"] && !schemes["bearer"],
	}
}

// Scopes returns the union of lists of scopes, in their order. It leaves out any text that OAuth does not allow as a scope.
func Scopes(lists ...[]string) (all []string) {
	invalid := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }
	for _, scope := range slices.Concat(lists...) {
		if len(all) < maxScopes && scope != "" && len(scope) <= maxScopeSize && !strings.ContainsFunc(scope, invalid) && !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}

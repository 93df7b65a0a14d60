package install

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/places"
	"github.com/halter/halter/plugins"
)

// withHeaders returns a plugin's headers with those that a person gave. One with an empty value is removed.
func withHeaders(had, given map[string]string) map[string]string {
	headers := maps.Clone(had)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		maps.DeleteFunc(headers, func(old, _ string) bool { return strings.EqualFold(old, name) })
		// Clients' configs write a variable as ${NAME}.
		if value := strings.ReplaceAll(strings.TrimSpace(given[name]), "${", "{"); value != "" {
			headers = overlaid(headers, map[string]string{http.CanonicalHeaderKey(name): value})
		}
	}
	if len(headers) == 0 {
		return nil
	}
	return headers
}

// completeHeaders checks a recipe's headers, and adds one for each secret that the person has just named and that
// would otherwise not be sent.
func completeHeaders(address string, r *recipe) (map[string]string, error) {
	headers := r.Headers
	for _, secret := range r.named {
		if placesOfVariables(address, headers)[secret.Name] != nil {
			continue
		}
		where := secret.Places()
		kind, name := places.Split(where[len(where)-1])
		value := "{" + secret.Name + "}"
		if kind != places.Header || headers[http.CanonicalHeaderKey(name)] != "" {
			return nil, hint.With(fmt.Errorf("nothing says where the server takes the secret %s", secret.Name),
				"write {%s} in the address, or in a header: --header 'X-API-Key: {%[1]s}'", secret.Name)
		} else if strings.EqualFold(name, "Authorization") {
			value = "Bearer " + value
		}
		headers = withHeaders(headers, map[string]string{name: value})
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if err := plugins.CheckHeader(name, headers[name]); err != nil {
			return nil, hint.With(err, "write a header as --header 'X-API-Key: {SECRET}'")
		} else if namesCredential(name) && len(plugins.VariablesIn(headers[name])) == 0 {
			return nil, hint.With(fmt.Errorf("the header %s seems to hold a key, which would become part of the package", name),
				"put a secret's name in braces in place of the key, as in --header '%s: {API_KEY}', and store the key as that secret", name)
		}
	}
	return headers, nil
}

// namesCredential guesses whether a header or a key of a query holds what must be kept secret.
func namesCredential(name string) bool {
	name = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	return strings.HasSuffix(name, "AUTHORIZATION") || strings.HasSuffix(name, "APIKEY") || isCredential(name)
}

// keysInAddress warns of each key that an address seems to hold.
func keysInAddress(address *url.URL) (warnings []string) {
	query := address.Query()
	for _, key := range slices.Sorted(maps.Keys(query)) {
		if namesCredential(key) && len(plugins.VariablesIn(query.Get(key))) == 0 {
			warnings = append(warnings, fmt.Sprintf("the value of %s in its address becomes part of the package; to keep it a secret, write %[1]s={NAME} there", printable.Word(key)))
		}
	}
	return warnings
}

// placesOfVariables returns the places in which an address and its headers have each {NAME}.
func placesOfVariables(address string, headers map[string]string) map[string][]string {
	where := map[string][]string{}
	note := func(name, place string) {
		if !slices.Contains(where[name], place) {
			where[name] = append(where[name], place)
		}
	}
	for _, header := range slices.Sorted(maps.Keys(headers)) {
		for _, name := range plugins.VariablesIn(headers[header]) {
			note(name, places.Header+header)
		}
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return where
	}
	for _, name := range plugins.VariablesIn(parsed.Path) {
		before, _, _ := strings.Cut(parsed.Path, "{"+name+"}")
		note(name, places.Path+(&url.URL{Path: before}).EscapedPath())
	}
	for pair := range strings.SplitSeq(parsed.RawQuery, "&") {
		escaped, value, _ := strings.Cut(pair, "=")
		key, _ := url.QueryUnescape(escaped) // A key that cannot be read is no place, and the package is refused.
		for _, name := range plugins.VariablesIn(value) {
			note(name, places.Query+key)
		}
	}
	return where
}

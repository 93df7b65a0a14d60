package importer

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/internal/network/places"
	"github.com/halter/halter/plugins"
)

var (
	// The parts of a URL. Package net/url would refuse a dummy or a password that is not escaped, and respell the rest.
	urlParts = lazyregexp.New(`^([A-Za-z][\w+.-]*://)(?:([^/?]*|[^/?:]*:[^@]*)@)?([^/?#@]*)(/[^?#]*)?(?:\?([^#]*))?(?:#.*)?$`)
	webURL   = lazyregexp.New(`^(?i)https?://`)
	// keyInPath matches a long run of hex digits, a UUID, and a key with a short prefix.
	keyInPath  = lazyregexp.New(`^([a-z]{2,4}[-_])?([0-9a-fA-F]{24,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)
	withScheme = lazyregexp.New(`^((?i:bearer|basic|token|api-?key|key|sentry-bearer) +)(.*)$`)
	// authorization finds that header anywhere in a text, and cuts the text around its credential.
	authorization = lazyregexp.New(`^(?is)(.*?authorization['"]?[:=] *['"]?(?:bearer|basic|token) +)([^\s'",;]+)(.*)$`)
	passwordName  = lazyregexp.New(`(^|_)(pass|passw(or)?d|pwd?)(_|$)`)
	// trueValueName matches the credentials that a server signs with, or logs in to a database with.
	trueValueName = lazyregexp.New(`(?i)^PGPASSWORD$|(postgres|mysql|mariadb|mongo|redis|mssql|sql|(^|_)(pg|db)_|database|neo4j|smtp|imap|ssh).*(pass|pwd)|secret_access_key|private_key|connection_?string`)
)

func (e *conversion) markPrivate(text, origin string) {
	if !plainText.MatchString(text) {
		e.private[text] = cmp.Or(e.private[text], origin)
	}
}

// holdsPrivate reports whether text contains a value that is known to be a credential. A short value must be all of it.
func (e *conversion) holdsPrivate(text string) bool {
	for private := range e.private {
		if text == private || (len(private) >= 8 || private[0] == '<') && strings.Contains(text, private) {
			return true
		}
	}
	return false
}

func (e *conversion) isKey(name, text string) bool {
	return e.holdsPrivate(text) || isCredential(name, text) && (!isPath(text) || holdsCredential(text))
}

// isWholeSecret reports whether all of a variable's value must become a secret. A web URL and a JSON object can keep
// their other parts.
func (e *conversion) isWholeSecret(name, text string) bool {
	if isDummy(text) && isPath(text) {
		return false
	}
	return e.isKey(name, text) && !webURL.MatchString(text) && (textFields(text) == nil || needsTrueValue(name, text))
}

// needsTrueValue reports whether a placeholder cannot stand for a credential, because it is not sent in an HTTP request as it is.
func needsTrueValue(name, text string) bool {
	return trueValueName.MatchString(name) || strings.Contains(strings.TrimSpace(text), "\n") || strings.Contains(text, "PRIVATE KEY") ||
		strings.Contains(text, "://") && textFields(text) == nil || strings.Contains(text, ";") && holdsCredential(text)
}

// isSocketPassword reports whether name is that of a password, in an entry that names a database's port, or a host
// and no web address. Such a password is not sent over HTTP.
func (e *conversion) isSocketPassword(name string) bool {
	var host, port, web bool
	for option, text := range e.options {
		host, web = host || strings.HasSuffix(option, "HOST") || strings.HasSuffix(option, "HOSTNAME"), web || webURL.MatchString(text)
		port = port || strings.HasSuffix(option, "PORT") && isDatabasePort(text)
	}
	return passwordName.MatchString(lowerWords(name)) && (port || host && !web && e.known == nil)
}

// textFields returns a JSON object whose values are all strings, or nil for any other text.
func textFields(text string) (fields map[string]string) {
	if json.Unmarshal([]byte(text), &fields) != nil {
		return nil
	}
	return fields
}

func secretNameFor(name string) string {
	name = strings.Trim(strings.ToUpper(asWord(wordStart.ReplaceAllString(fmt.Sprintf("%.60s", name), "${1}_$2"))), "_")
	if name = strings.TrimPrefix(name, "X_"); name == "AUTHORIZATION" || plugins.CheckSecretName(name) != nil {
		return "TOKEN"
	}
	return name
}

// addSecret grants a secret, and returns its name, which gets a number if it is taken. place may be empty.
func (e *conversion) addSecret(name, text, place string, needsReveal bool) string {
	secret := Secret{Name: name, NeedsReveal: needsReveal}
	for n := 2; slices.ContainsFunc(e.Secrets, func(s Secret) bool { return s.Name == secret.Name }); n++ {
		secret.Name = fmt.Sprintf("%s_%d", name, n)
	}
	for _, private := range slices.Sorted(maps.Keys(e.private)) {
		if text != "" && (strings.Contains(text, private) || strings.Contains(private, text)) {
			secret.Origin = cmp.Or(secret.Origin, e.private[private])
		}
	}
	if text = strings.TrimSpace(text); !isDummy(text) && !dummyKey.MatchString(text) && !e.t.published {
		secret.value = &text
	}
	grant := plugins.Secret{Name: secret.Name}
	if place != "" {
		grant.In = []string{place}
	}
	e.Secrets, e.Grants.Secrets = append(e.Secrets, secret), append(e.Grants.Secrets, grant)
	return secret.Name
}

// placeholderFor makes a secret of a part of a value, and returns the text that stands for it.
func (e *conversion) placeholderFor(name, text, place string) string {
	name = secretNameFor(name)
	if _, taken := e.env[name]; taken { // A variable of that name will be a setting or a secret of its own.
		name += "_VALUE"
	}
	return secrets.Placeholder(e.addSecret(name, text, place, false))
}

// headerKey returns the credential in a header's value, and what comes before it.
func (e *conversion) headerKey(name, text string) (scheme, key string, ok bool) {
	if parts := withScheme.FindStringSubmatch(text); parts != nil {
		return parts[1], parts[2], true
	}
	return "", text, e.isKey(name, text)
}

// withPlaceholders returns a setting or an argument with a placeholder for each credential in it. ok is false if the
// server would need the true value.
func (e *conversion) withPlaceholders(name, text string) (_ string, ok bool) {
	if webURL.MatchString(text) && urlParts.MatchString(text) {
		text = e.urlWithPlaceholders(name, text)
		return text, !e.holdsPrivate(text) || isDummy(text)
	}
	if fields := textFields(text); fields != nil { // such as a table of headers
		before := len(e.Secrets)
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			if scheme, key, isKey := e.headerKey(field, fields[field]); isKey && needsTrueValue(field, key) {
				return "", false
			} else if isKey {
				place := places.Header + field
				if !strings.Contains(strings.ToLower(name), "header") {
					place = ""
				}
				fields[field] = scheme + e.placeholderFor(field, key, place)
			}
		}
		if len(e.Secrets) > before {
			text = plainjson.Of(fields)
		}
		return text, true
	}
	if header, value, _ := strings.Cut(text, ":"); isHeaderOption(name, header) && plugins.CheckHeader(header, "") == nil {
		if scheme, key, isKey := e.headerKey(header, strings.TrimSpace(value)); isKey {
			return header + ": " + scheme + e.placeholderFor(header, key, places.Header+header), true
		}
	}
	if parts := authorization.FindStringSubmatch(text); parts != nil && !isPrivateName(name) {
		rest, ok := e.withPlaceholders("", parts[3])
		text = parts[1] + e.placeholderFor("TOKEN", parts[2], places.Header+"Authorization") + rest
		return text, ok && !e.isKey("", parts[1])
	}
	if !e.isKey(name, text) {
		return text, true
	} else if needsTrueValue(name, text) || e.isSocketPassword(name) || strings.HasPrefix(text, "{") && strings.Contains(text, `"`) {
		return "", false
	}
	return e.placeholderFor(name, text, ""), true
}

// isHeaderOption reports whether the option name, whose value begins with header and a colon, gives an HTTP header.
func isHeaderOption(name, header string) bool {
	return name == "H" || strings.Contains(strings.ToLower(name), "header") || strings.Index(header, "-") > 0 && isPrivateName(header)
}

// urlWithPlaceholders replaces the credentials in a web URL. Each may be sent only to the URL's own host.
func (e *conversion) urlWithPlaceholders(name, text string) string {
	parts, before := urlParts.FindStringSubmatch(text), len(e.Secrets)
	scheme, user, host, path, query := parts[1], parts[2], parts[3], parts[4], parts[5]
	if login, password, hasPassword := strings.Cut(user, ":"); hasPassword {
		user = login + ":" + e.placeholderFor("PASSWORD", unescaped(password), "") + "@"
	} else if user != "" {
		user = e.placeholderFor("TOKEN", unescaped(user), "") + "@"
	}
	segments, shape := strings.Split(path, "/"), strings.Split(path, "/")
	endsInKey := isPrivateName(name) || mentionsCredential(name) || webhookName.MatchString(name) || webhookURL.MatchString(text)
	for i, segment := range segments {
		isLastOfPrivate := i == strings.Count(strings.TrimRight(path, "/"), "/") && len(segment) >= 16 && endsInKey
		if e.isKey("", segment) || isRandom(unescaped(segment)) || keyInPath.MatchString(segment) || isLastOfPrivate || isDummy(segment) && isPrivateName(strings.Trim(segment, "<>{}")) {
			segments[i], shape[i] = e.placeholderFor("KEY", unescaped(segment), places.Path+strings.Join(shape[:i], "/")+"/"), "*"
		}
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if key, value, _ := strings.Cut(pair, "="); value != "" && e.isKey(key, unescaped(value)) {
			pairs[i] = key + "=" + e.placeholderFor(key, unescaped(value), places.Query+unescaped(key))
		}
	}
	if len(e.Secrets) == before {
		return text
	}
	for i := before; i < len(e.Secrets); i++ {
		if pattern, err := hosts.ForURL(scheme + host); err == nil {
			e.Grants.Secrets[i].Hosts = []string{pattern.String()}
		}
	}
	return strings.TrimSuffix(scheme+user+host+strings.Join(segments, "/")+"?"+strings.Join(pairs, "&"), "?")
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// remoteURL returns the address of a remote server without its credentials, and grants its host.
func (e *conversion) remoteURL(address string) (string, error) {
	parts := urlParts.FindStringSubmatch(address)
	if parts == nil || !webURL.MatchString(address) {
		if isDummy(address) {
			return "", errURLNotFilledIn
		}
		return "", errors.New("its URL does not begin with http:// or https://")
	}
	if user := parts[2]; user != "" { // Clients send this as Basic credentials.
		login, password, _ := strings.Cut(user, ":")
		if e.headers["Authorization"] = "Basic <login>"; !isDummy(user) {
			e.headers["Authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(unescaped(login)+":"+unescaped(password)))
		}
		address = parts[1] + address[len(parts[1])+len(user)+1:]
	}
	address = e.urlWithPlaceholders("", address)
	switch e.allowAddress("", address); {
	case e.t.published:
	case isDummy(address):
		return "", errURLNotFilledIn
	case len(e.named) == 0:
		return "", errors.New("its URL has no valid host")
	}
	for _, secret := range e.Secrets { // A remote source names its secrets in braces.
		address = strings.ReplaceAll(address, secrets.Placeholder(secret.Name), "{"+secret.Name+"}")
	}
	return address, nil
}

var errURLNotFilledIn = hint.With(errors.New("its URL is not filled in"), "write the whole URL in the file, and import again")

// withoutPostgresPassword moves the password of a PostgreSQL URL to PGPASSWORD, where the common drivers look for it.
func (e *conversion) withoutPostgresPassword(text string) string {
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil || !strings.HasPrefix(parts[1], "postgres") {
		return text
	}
	login, password, hasPassword := strings.Cut(parts[2], ":")
	if !hasPassword {
		return text
	}
	origin := e.private[text]
	delete(e.private, text)
	e.addSecret("PGPASSWORD", unescaped(password), "", true)
	e.Secrets[len(e.Secrets)-1].Origin = origin
	return parts[1] + login + text[len(parts[1])+len(parts[2]):]
}

// StoredName returns the name under which a plugin's secret is stored. It begins with the plugin's name, which keeps one
// plugin's API_KEY apart from another's.
func StoredName(plugin, secret string) string {
	owner := strings.ToUpper(asWord(plugin))
	if first, _, _ := strings.Cut(owner, "_"); !strings.HasPrefix(secret, first+"_") {
		secret = fmt.Sprintf("%s_%.60s", owner, secret)
	}
	if plugins.CheckSecretName(secret) != nil {
		return "SECRET_" + secret
	}
	return secret
}

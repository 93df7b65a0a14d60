package audit

import (
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
)

const (
	hidden = "[credential]"
	// credentialName matches the usual names of a variable, a flag, a parameter or an argument that holds a credential.
	credentialName = `(?:[a-z0-9_.-]*(?:password|passwd|passphrase|[_-]pass|[_-]pwd|secret|signature|credential|token|(?:api|access|private|secret)[_-]?key)|authorization)`
	// credentialText is an open character class. It leaves out what ends a word in a shell, so that no command can hide
	// as a credential.
	credentialText = "[^\\s\"'`;|&<>()\\\\"
	quote          = `\\?["']`
)

var (
	credentialKey = lazyregexp.New(`(?i)^` + credentialName + `$`)
	// nameParts has a part of everything that credentialName matches.
	nameParts = []string{"pass", "pwd", "secret", "signature", "credential", "token", "key", "authorization"}
	// credentialForms find credentials that halter was never given, by where they stand. The one group is the credential.
	credentialForms = []struct {
		// clues spare most texts the slow search: every match holds one of them, in lower case.
		clues []string
		*lazyregexp.Regexp
	}{
		{[]string{"://"}, lazyregexp.New(`://` + credentialText + `/?#:]*:(` + credentialText + `/?#]+)@`)},
		{[]string{"://"}, lazyregexp.New(`(?i)https?://(` + credentialText + `/?#:]+(?::(?:\[credential\])?)?)@`)},
		{append([]string{"sig", "auth"}, nameParts...), lazyregexp.New(`(?i)[?&#](?:` + credentialName + `|key|sig|auth)=(` + credentialText + `#]+)`)},
		// NAME=VALUE and --name=VALUE
		{nameParts, lazyregexp.New(`(?i)(?:^|[\s"'(;=` + "`" + `])` + credentialName + `=(?:` + quote + `)?(` + credentialText + `]+)`)},
		// "name": "VALUE" and "name": 1234
		{nameParts, lazyregexp.New(`(?i)["']` + credentialName + quote + ` *: *` + quote + `(` + credentialText + `]+)`)},
		{nameParts, lazyregexp.New(`(?i)["']` + credentialName + quote + ` *: *([0-9]+)\b`)},
		// curl -u USER:VALUE, also as a JSON list of words. Other programs give -u other meanings.
		{[]string{"curl"}, lazyregexp.New(`\bcurl\b(?:[^;|&\n]|&[^&\s]|\\\n)*?[\s"](?:-[a-zA-Z]*[uU] *|--(?:proxy-)?user[ =]*)(?:",)?(?:` + quote + `)?` +
			credentialText + `:]*:(` + credentialText + `]+)`)},
		{[]string{"authorization:"}, lazyregexp.New(`(?i)authorization: *(?:bearer|basic|token) +([a-z0-9._~+/=-]{8,})`)},
		{[]string{"-token:", "api-key:"}, lazyregexp.New(`(?:^|["']|\s-H *|--header[ =]+)(?i:(?:[a-z0-9][a-z0-9-]*-token|[a-z0-9-]*api-key): *([a-z0-9._~+/=-]{8,}))`)},
		{[]string{"halter_"}, lazyregexp.New(`\b(halter_[a-z2-7]{10}_[A-Z2-7]{26})`)},
	}
	// notCredential matches where a credential ends early: at a variable in its place, at a comparison, at an expansion
	// that can start another word or a command, and at the mark of a secret that is already removed.
	notCredential = lazyregexp.New(`^\$[A-Za-z_]|^=|\$IFS|\$[{\[]|\[(?:secret|login)$`)
	// onlyMark matches a text that was one stored secret and nothing else.
	onlyMark = lazyregexp.New(`^\[(?:secret [^\]]+|login token)\]$`)
)

// withoutCredentials removes what stands where a credential usually does, and halter's own tokens.
func withoutCredentials(text string) string {
	braces, lower := strings.Contains(text, "{"), strings.ToLower(text)
	for _, form := range credentialForms {
		if !slices.ContainsFunc(form.clues, func(clue string) bool { return strings.Contains(lower, clue) }) {
			continue
		}
		var clean strings.Builder
		copied := 0
		for _, match := range form.FindAllStringSubmatchIndex(text, -1) {
			if start, length := match[2], credentialLength(text, match[2], match[3], braces); length > 0 {
				clean.WriteString(text[copied:start] + hidden)
				copied = start + length
			}
		}
		if copied > 0 {
			text = clean.String() + text[copied:]
		}
	}
	return text
}

// credentialLength returns how much of text[start:end] can be hidden without hiding what a shell would run. braces says
// that the text may have a brace expansion, in which a comma starts another word.
func credentialLength(text string, start, end int, braces bool) int {
	value := text[start:end]
	if strings.HasPrefix(text[end:], "(") {
		if !strings.HasSuffix(value, "$") {
			return 0 // It is the name of a function.
		}
		value = value[:len(value)-1]
	}
	if at := notCredential.FindStringIndex(value); at != nil {
		value = value[:at[0]]
	}
	if quoted := start > 0 && (text[start-1] == '"' || text[start-1] == '\''); braces && !quoted {
		value, _, _ = strings.Cut(value, ",")
	}
	return len(value)
}

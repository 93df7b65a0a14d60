package importer

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
)

var (
	wordStart = lazyregexp.New(`([a-z0-9])([A-Z])`)
	// A name is judged by its last word: ACCESS_TOKEN is a credential, and TOKEN_URL or MAX_TOKENS is not.
	privateName = lazyregexp.New(`(token|secret|passw(or)?d|passphrase|credentials?|cookie|authorization|(api|access|private|secret|license)key|(^|_)(key|pat|pass|pwd?|auth|jwt|bearer|sig|signature))_?\d*$`)
	plainName   = lazyregexp.New(`(^|_)(public|project|primary|partition|sort|cache|space|issue)_key$`)
	// Such a word counts elsewhere in a name too, as in TOKEN_GITLAB, unless a later word says that the value describes it.
	privateWord = lazyregexp.New(`(^|_)(tokens?|secrets?|passw(or)?ds?|pwd|pat|(api|access)?keys?)(_|$)`)
	plainStart  = lazyregexp.New(`(^|_)((public|project|primary|partition|sort|cache|space|issue)_keys?(_|$)|(max|min|num)_)`)
	plainWord   = lazyregexp.New(`_(ur[li]|endpoint|host|file|path|dir|id|name|type|kind|mode|method|format|encoding|algorithm|prefix|suffix|pattern|separator|header|param|field|column|` +
		`env|var|source|provider|backend|store|storage|manager|vault|location|region|scope|audience|issuer|user|username|email|owner|` +
		`limit|budget|count|length|size|ttl|timeout|expiry|lifetime|interval|version|policy|strategy|command|cmd|model|address|symbol|arn)s?(_|$)`)
	// oneWord matches a text that is neither a sentence, a URL, nor an amount.
	oneWord     = lazyregexp.New(`^[^\s:]*(:[^\s/]\S*)?$`)
	amount      = lazyregexp.New(`^[\d.]{0,9}[a-z]{0,2}$`)
	webhookName = lazyregexp.New(`(?i)(web|_|^)hook`)
	webhookURL  = lazyregexp.New(`(?i)^https?://(hooks?\.[^/]+|[^?#]*/(web)?hooks?\w*)/[^?#]*[\w-]{16}`)
	plainText   = lazyregexp.New(`^(?i:true|false|yes|no|on|off|none|\d{1,3})$`)
	// privateText matches issuers' prefixes, JWTs, PEM keys, and passwords in URLs and connection strings.
	privateText = lazyregexp.New(`\b(gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|[sr]k_(live|test)_|hf_|npm_|AIza|ntn_|sbp_|figd_|lin_api_|tvly-|pplx-|ctx7sk-|glsa_|sntry[su]_)[\w-]{16,}` +
		`|\bpat\w{14}\.[0-9a-f]{64}\b|\b(AKIA|ASIA)[A-Z0-9]{16}\b|\beyJ[\w-]{8,}\.[\w-]{8,}\.|-----BEGIN [A-Z ]*PRIVATE KEY|^(?i:bearer|basic) \S{12,}$` +
		`|://[^/\s:@]*:[^\s@]+@[^\s:]+(:\d{1,5})?(/|\?|$)|(?i:\b(password|pwd|secret|token|api_?key|accountkey)"?\s*(=|":)\s*\S)`)
	opaque = lazyregexp.New(`^[A-Za-z0-9+/_-]{32,}={0,2}$`)
)

// isCredential guesses whether a value is a credential, from its text and the name of its key or variable.
func isCredential(name, text string) bool {
	named := isPrivateName(name) || mentionsCredential(name) && (isDummy(text) || oneWord.MatchString(text) && !amount.MatchString(text))
	return named && !plainText.MatchString(text) && !namesKeyringEntry(text) || holdsCredential(text) || isRandom(text)
}

// namesKeyringEntry reports whether text is the JSON that a plugin passes to get_keyring_secret. That JSON only says
// where a credential is, and the plugin must be able to read it.
func namesKeyringEntry(text string) bool {
	var entry map[string]string
	return json.Unmarshal([]byte(text), &entry) == nil && len(entry) == 2 && entry["service"] != "" && entry["user"] != ""
}

func isPrivateName(name string) bool {
	name = lowerWords(name)
	return privateName.MatchString(name) && !plainName.MatchString(name)
}

func mentionsCredential(name string) bool {
	name = lowerWords(name)
	at := privateWord.FindStringIndex(name)
	return at != nil && !plainWord.MatchString(name[max(0, at[1]-1):]) && !plainStart.MatchString(name)
}

func lowerWords(name string) string {
	return strings.ToLower(asWord(wordStart.ReplaceAllString(name, "${1}_$2")))
}

func holdsCredential(text string) bool {
	if privateText.MatchString(text) || webhookURL.MatchString(text) {
		return true
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return false
	}
	for key := range u.Query() {
		if isPrivateName(key) {
			return true
		}
	}
	return u.User != nil && strings.HasPrefix(u.Scheme, "http")
}

// isRandom reports whether text is long and keeps changing between upper case, lower case and digits. Paths and names
// change seldom, and hashes and UUIDs have only one case.
func isRandom(text string) bool {
	if !opaque.MatchString(text) {
		return false
	}
	seen, changes, last := map[int]bool{}, 0, 0
	for _, c := range text {
		if class := int(c) >> 5; asWord(string(c)) != "_" { // 1 for digits, 2 for upper case, 3 for lower case
			if seen[class] = true; class != last {
				changes++
			}
			last = class
		}
	}
	return len(seen) == 3 && changes*5 > len(text)*2
}

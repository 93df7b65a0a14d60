package javascript

import (
	"maps"
	"slices"
	"strings"
)

// maxMentions bounds each list of mentions. Those that the code has most often are kept.
const maxMentions = 50

var (
	hostInURL = pattern(`^s?://((?:[a-zA-Z0-9-]+\.)+[a-zA-Z]{2,})(?:[^\w.$-]|$)`)
	variable  = pattern(`^(?:\??\.([A-Z][A-Z0-9_]+)\b|\[["'` + "`" + `]([A-Z][A-Z0-9_]+)["'` + "`" + `]\])`)
	// This matches what follows "env" in getenv("NAME"), environ["NAME"] and environ.get("NAME").
	pythonVariable = pattern(`^(?:\(|iron(?:\[|\.get\())\s*["']([A-Z][A-Z0-9_]+)["']`)

	wholeObject = pattern(`^\s*(?:[;,]|$)|^\r?\n`)
	bindings    = pattern(`\{[^{}]*\}\s*=\s*$`)
	memberName  = pattern(`[{,]\s*([A-Z][A-Z0-9_]+)\b`)
)

// notAPIs are domains whose addresses name schemas and examples, and that no server calls.
var notAPIs = []string{"example.com", "example.org", "example.net", "json-schema.org", "w3.org"}

// mentions returns the hosts and the environment variables in the code of the entry's package.
func mentions(b *bundle) (hosts, variables []string) {
	var own []string
	for _, u := range b.graph.all() {
		if b.isOwn(u.file) && !strings.HasSuffix(u.file, "package.json") {
			own = append(own, u.source)
		}
	}
	return Mentions(own)
}

// Mentions returns the hosts and the environment variables that some files name. Beside JavaScript's ways to read a
// variable it knows Python's, so that one search serves every server.
func Mentions(sources []string) (hosts, variables []string) {
	hostCounts, variableCounts := map[string]int{}, map[string]int{}
	for _, source := range sources {
		for _, host := range named(source, "http", hostInURL()) {
			host = strings.ToLower(host)
			if !slices.ContainsFunc(notAPIs, func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) }) {
				hostCounts[host]++
			}
		}
		for _, name := range slices.Concat(named(source, "env", variable()), named(source, "env", pythonVariable()), destructured(source)) {
			variableCounts[name]++
		}
	}
	return commonest(hostCounts), commonest(variableCounts)
}

// destructured returns the variables that code takes with `const { NAME } = process.env`.
func destructured(source string) (names []string) {
	for _, u := range occurrences(source, "process.env", wholeObject()) {
		for _, member := range memberName().FindAllStringSubmatch(bindings().FindString(source[max(0, u.at-500):u.at]), -1) {
			names = append(names, member[1])
		}
	}
	return names
}

func commonest(counts map[string]int) []string {
	names := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(names, func(a, b string) int { return counts[b] - counts[a] })
	return slices.Sorted(slices.Values(names[:min(len(names), maxMentions)]))
}

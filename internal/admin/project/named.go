package project

import (
	"cmp"
	"net"
	"slices"

	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
)

// maxNamed bounds the hosts and the ports that a project's files can put before a person, so that the list gets read.
const maxNamed = 8

// webAddress matches the start of an address, up to its path.
const webAddress = `["']?(?:sparse\+)?(https?://[^\s"'/]+)`

// registryMentions say how the files of a project name the hosts of its packages.
var registryMentions = []struct {
	files   []string
	pattern *lazyregexp.Regexp
}{
	{[]string{".npmrc", ".yarnrc", ".yarnrc.yml"}, lazyregexp.New(`(?mi)^[^#;\n]*registry(?:server)?"?\s*[=: ]\s*` + webAddress)},
	{[]string{"package-lock.json", "yarn.lock", "pnpm-lock.yaml"}, lazyregexp.New(`(?:resolved|tarball)"?:? ` + webAddress)},
	{[]string{"requirements*.txt"}, lazyregexp.New(`(?m)^\s*(?:-i|-f|--index-url|--extra-index-url|--find-links)[ =]*` + webAddress)},
	{[]string{"pyproject.toml", "uv.toml", "uv.lock", "Pipfile"}, lazyregexp.New(`(?m)(?:^|source = \{ )(?:url|index-url|registry)\s*=\s*` + webAddress)},
	{[]string{"config.toml"}, lazyregexp.New(`(?m)^(?:index|registry)\s*=\s*` + webAddress)},
}

var (
	serviceAddress = lazyregexp.New(`(?m)^[^#\n]*?\b(postgres|mysql|redis|mongodb|amqp)(?:ql)?(?:\+\w+)?://(?:[^\s"'/]*@)?([\w.-]+)(?::(\d+))?(?:[/?"'\s]|$)`)
	servicePorts   = map[string]string{"postgres": "5432", "mysql": "3306", "redis": "6379", "mongodb": "27017", "amqp": "5672"}
	envFiles       = []string{".env", ".env.example", ".env.sample", ".env.local", ".env.development", ".env.test"}
)

// addNamedHosts deals with the hosts that only the project's files name.
func (p *Proposal) addNamedHosts() {
	settings, _ := npm.ReadUserSettings() // A failure has had its note.
	public, _ := hosts.ForURL(settings.Public)
	var seen []hosts.Pattern
	isNew := func(host hosts.Pattern) bool {
		if p.reaches(host.String()) || slices.Contains(seen, host) {
			return false
		} else if len(seen) == maxNamed {
			p.note("the project's files name more than %d hosts, and the rest are not listed", maxNamed)
			return false
		}
		seen = append(seen, host)
		return true
	}
	for _, mentions := range registryMentions {
		for _, file := range p.files.named(mentions.files...) {
			for _, match := range mentions.pattern.FindAllStringSubmatch(p.files.text(file), -1) {
				// Where a lock file names the public registry, npm uses the one in its settings.
				if host, err := hosts.ForURL(match[1]); err == nil && (host != public || mentions.files[0] != "package-lock.json") && isNew(host) {
					p.addNamedHost(host, file)
				}
			}
		}
	}
	// A database may hold real data, so that grant is always a step of its own.
	for _, file := range p.files.named(envFiles...) {
		for _, match := range serviceAddress.FindAllStringSubmatch(p.files.text(file), -1) {
			if match[2] == "127.0.0.1" { // A denial calls it that too.
				match[2] = "localhost"
			}
			if host, err := hosts.Parse(net.JoinHostPort(match[2], cmp.Or(match[3], servicePorts[match[1]]))); err == nil && isNew(host) {
				p.suggestHost(host, file)
			}
		}
	}
}

// addNamedHost proposes a host that the user's own settings do not know, if it is public and a person will see it.
func (p *Proposal) addNamedHost(host hosts.Pattern, namedBy string) {
	if host.Public() && !p.choices.Unread {
		p.addHost(host.String(), "named only by the project, in "+namedBy)
	} else if !p.reaches(host.String()) {
		p.suggestHost(host, namedBy)
	}
}

func (p *Proposal) suggestHost(host hosts.Pattern, namedBy string) {
	p.note("%s is named only by the project, in %s; to allow it: halter grant --sandbox %s --host %s", host, namedBy, p.Name, printable.Word(host.String()))
}

package project

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/plugins"
)

var (
	// scpLike matches git's short form of an SSH address, such as git@example.com:acme/app.git.
	scpLike = lazyregexp.New(`^(?:[^@/:]+@)?(\[[^\]/]+\]|[^@/:\[]{2,}):(?:[^:/]|/[^/]|$)`)
	// gitSecret matches the name of a secret that is meant for git.
	gitSecret = lazyregexp.New(`(?i)(?:^|_)(?:GIT|GH_|BITBUCKET|FORGEJO|CODEBERG)`)
)

// addGit lets commands commit, and reach the repository's remotes.
func (p *Proposal) addGit(ctx context.Context) {
	around := checkoutsAround(p.Dir)
	if len(around) == 0 {
		return
	}
	c := around[0]
	// Left to search, git would take any folder with a HEAD and a config for a repository, and a clone can bring those.
	// None of the commands here runs a program of the repository's.
	git := func(args ...string) string {
		out, _ := p.tools.output(ctx, "git", append([]string{"-c", "safe.bareRepository=explicit", "-C", c.top}, args...)...)
		return out
	}
	if realPath(filepath.FromSlash(git("rev-parse", "--absolute-git-dir"))) != c.dir {
		return
	}
	if p.profile.Git == "" {
		reason := "but no change to hooks or config"
		if p.profile.Git = config.GitCommit; c.top != p.Dir {
			reason += "; commands can read the history of all of " + c.top
		}
		p.explain("git", config.GitCommit, reason)
	}
	p.doubtsRemotes = p.commandsCouldWrite(c)
	p.addRemotes(git)
}

// addRemotes adds the remotes' hosts. An archive can bring its own .git, so an address counts as the project's word
// unless the user's own settings know its host.
func (p *Proposal) addRemotes(git func(args ...string) string) {
	userKeys := git("config", "--global", "--includes", "--name-only", "--list")
	var rewrites []string
	remotes := strings.Fields(git("remote"))
	for _, remote := range remotes[:min(len(remotes), maxNamed)] {
		written := git("config", "--get", "remote."+remote+".url")
		fetch, push := git("remote", "get-url", "--", remote), git("remote", "get-url", "--push", "--", remote)
		// The user's global insteadOf does not enter the sandbox, so its effect on this remote is written down.
		if fetch != written && !hasPassword(fetch) && !hasPassword(written) {
			rewrites = append(rewrites, fmt.Sprintf("[url %q] insteadOf = %q", fetch, written))
		}
		if push != fetch && !hasPassword(push) && !hasPassword(written) {
			rewrites = append(rewrites, fmt.Sprintf("[url %q] pushInsteadOf = %q", push, written))
		}
		label := "the remote " + remote
		if p.doubtsRemotes {
			label += " (a command may have written it)"
		}
		for _, address := range []string{fetch, push} {
			if host, err := hosts.ForURL(address); err == nil {
				p.addWebRemote(label, host, userKeys)
			} else if host, err := config.SSHHost(sshHostOf(address)); err == nil {
				p.addSSHRemote(label, host)
			}
		}
	}
	p.setDotfile(".config/git/config", rewrites...)
}

// hasPassword reports whether an address may hold a token, which over HTTPS can also stand in place of the user's name.
func hasPassword(address string) bool {
	return strings.HasPrefix(address, "http") && strings.Contains(address, "@")
}

// sshHostOf returns the host and any port of an SSH remote, or else "".
func sshHostOf(address string) string {
	if u, err := url.Parse(address); err == nil && (u.Scheme == "ssh" || u.Scheme == "git+ssh") {
		return u.Host
	} else if match := scpLike.FindStringSubmatch(address); match != nil {
		return match[1]
	}
	return ""
}

// trustsRemotes reports whether the user's settings can vouch for a remote. If a command may have chosen it, only a person can.
func (p *Proposal) trustsRemotes() bool { return !p.doubtsRemotes || !p.choices.Unread }

func (p *Proposal) addWebRemote(remote string, host hosts.Pattern, userKeys string) {
	name := host.String()
	bound := slices.DeleteFunc(slices.Clone(p.secrets), func(s *secrets.Secret) bool {
		return s.Owner != secrets.Owner{} || !slices.ContainsFunc(s.Hosts, func(entry string) bool {
			pattern, err := hosts.Parse(entry)
			return err == nil && !pattern.Wildcard() && pattern.Covers(host)
		})
	})
	token := slices.IndexFunc(bound, func(s *secrets.Secret) bool { return gitSecret.MatchString(s.Name) })
	inGitConfig := regexp.MustCompile(`(?m)^(?:credential|http|url)\.https?://(?:[^/@\n]*@)?` + regexp.QuoteMeta(name) + `(?:/.*)?\.[a-z]+$`).MatchString(userKeys)
	if p.trustsRemotes() && (token >= 0 || inGitConfig || host.Public() && p.tools.knowsSSHHost(name)) {
		p.addHost(name, remote)
	} else {
		p.addNamedHost(host, remote)
	}
	hasSecret := slices.ContainsFunc(p.profile.Secrets, func(granted plugins.Secret) bool {
		isBound := slices.ContainsFunc(bound, func(s *secrets.Secret) bool { return s.Name == granted.Stored() })
		return isBound && (len(granted.Hosts) == 0 || slices.Contains(granted.Hosts, name))
	})
	switch {
	case hasSecret:
	case token >= 0 && p.trustsRemotes() && p.reaches(name):
		p.widen(func(s *config.Sandbox) {
			i := slices.IndexFunc(s.Secrets, func(had plugins.Secret) bool { return had.Name == bound[token].Name })
			if i < 0 {
				i, s.Secrets = len(s.Secrets), append(s.Secrets, plugins.Secret{Name: bound[token].Name})
			} else if s.Secrets[i].Use != "" {
				return
			}
			s.Secrets[i].Hosts = append(s.Secrets[i].Hosts, name)
			p.explain("secret", secretLine(s.Secrets[i]), "git's password for "+remote)
		})
	case len(bound) > 0:
		p.note("to push to %s with your secret %s: halter grant --sandbox %s --host %s --secret %[2]s", remote, bound[0].Name, p.Name, printable.Word(name))
	default:
		variable := "GIT_TOKEN"
		for n := 2; slices.ContainsFunc(p.secrets, func(s *secrets.Secret) bool { return s.Name == variable }); n++ {
			variable = fmt.Sprint("GIT_TOKEN_", n)
		}
		p.note("to push to %s, store a token and then run this command again: halter secret set %s --host %s", remote, variable, printable.Word(name))
	}
}

func (p *Proposal) addSSHRemote(remote, host string) {
	switch {
	case slices.Contains(config.SSHAddresses(p.profile.SSH), config.SSHAddresses([]string{host})[0]):
	case !p.tools.knowsSSHHost(host):
		p.note("%s is left out, since %s is not in your known_hosts; connect to it once with your own git, by its real name", remote, host)
	case !p.trustsRemotes():
		p.note("%s is left out; to allow it: halter grant --sandbox %s --ssh %s", remote, p.Name, printable.Word(host))
	case p.widen(func(s *config.Sandbox) { s.SSH = append(s.SSH, host) }):
		p.explain("ssh", host, remote+"; git can use every repository that your key opens there")
	}
}

// knowsSSHHost reports whether the user has accepted a key of a host.
func (t userTools) knowsSSHHost(host string) bool {
	addresses := config.SSHAddresses([]string{host})
	// The library has no lookup, but when it refuses a key it lists those that it knows.
	stranger, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	return len(addresses) > 0 && slices.ContainsFunc([]string{filepath.Join(t.home, ".ssh", "known_hosts"), "/etc/ssh/ssh_known_hosts"}, func(file string) bool {
		check, err := knownhosts.New(file)
		if err != nil {
			return false
		}
		refusal, ok := errors.AsType[*knownhosts.KeyError](check(addresses[0], &net.TCPAddr{IP: net.IPv4zero}, stranger))
		return ok && len(refusal.Want) > 0
	})
}

package project

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/plugins"
)

// dotfileHeading marks a file of the profile as one that a later proposal may replace.
const dotfileHeading = "# From your own settings. Delete this line to keep your changes to this file.\n"

// setDotfile puts settings in force in the sandbox. They go in the tool's file for the user, and not in variables, so
// that a project's own settings win as they do on the host.
func (p *Proposal) setDotfile(name string, lines ...string) {
	switch old, had := p.profile.Dotfiles[name]; {
	case had && !strings.HasPrefix(old, dotfileHeading):
	case len(lines) == 0:
		delete(p.profile.Dotfiles, name)
	case p.profile.Dotfiles == nil:
		p.profile.Dotfiles = map[string]string{}
		fallthrough
	default:
		p.profile.Dotfiles[name] = dotfileHeading + strings.Join(lines, "\n") + "\n"
	}
}

func (p *Proposal) reaches(host string) bool {
	return hosts.Cover(p.profile.Grants().Hosts, host)
}

func (p *Proposal) addHost(host, reason string) {
	if !p.reaches(host) && p.widen(func(s *config.Sandbox) { s.Hosts = append(s.Hosts, host) }) {
		p.explain("host", host, reason)
	}
}

// addRegistry grants the host of an address from the user's own settings. It returns the address without its
// credentials, or "" if it is not a web address.
func (p *Proposal) addRegistry(address, setting string) string {
	host, err := hosts.ForURL(address)
	if err != nil {
		p.note("%s is not an http or https address, so it is left out", setting)
		return ""
	}
	p.addHost(host.String(), setting)
	u, _ := url.Parse(strings.TrimSpace(address)) // ForURL has parsed it.
	if u.User != nil || u.RawQuery != "" {
		p.note("the credentials in %s stay outside the sandbox; docs/init.md says how to sign in to a registry", setting)
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return u.String()
}

func (p *Proposal) unknownRegistry(language string, err error) {
	p.note("the package hosts for %s are not known, so the first denial will name them: %s", language, hint.Text(err))
}

func (p *Proposal) addNPM(context.Context) {
	settings, err := npm.ReadUserSettings()
	if err != nil {
		p.unknownRegistry("Node", err)
		return
	}
	var lines, logins []string
	for _, key := range slices.Sorted(maps.Keys(settings.Registries)) {
		address := p.addRegistry(settings.Registries[key], "npm's "+key)
		if address != "" {
			lines = append(lines, key+"="+address)
		}
		if address != "" && settings.Logins[key] {
			logins = append(logins, address)
		}
		if address != "" && key == "registry" && len(p.files.named(".yarnrc.yml")) > 0 { // Since version 2, Yarn reads no .npmrc.
			p.setDotfile(".yarnrc.yml", fmt.Sprintf("npmRegistryServer: %q", strings.TrimSuffix(address, "/")))
		}
	}
	p.setDotfile(".npmrc", lines...)
	p.addAuthority(settings.CAFile, "npm's cafile")
	p.noteLogins(logins)
}

// noteLogins says how to sign in to npm registries. It names no secret that is stored for another host.
func (p *Proposal) noteLogins(addresses []string) {
	hostOf := map[string]string{} // by the secret's name
	for _, s := range p.secrets {
		if hostOf[s.Name] = "another"; s.Owner == (secrets.Owner{}) && len(s.Hosts) == 1 {
			hostOf[s.Name] = s.Hosts[0]
		}
	}
	for _, address := range addresses {
		pattern, _ := hosts.ForURL(address) // addRegistry has parsed it.
		host, name := pattern.String(), "NPM_TOKEN"
		for n := 2; hostOf[name] != "" && hostOf[name] != host; n++ {
			name = fmt.Sprint("NPM_TOKEN_", n)
		}
		hostOf[name] = host
		if slices.ContainsFunc(p.profile.Secrets, func(s plugins.Secret) bool { return s.Name == name }) {
			continue
		}
		if !slices.ContainsFunc(p.secrets, func(s *secrets.Secret) bool { return s.Name == name }) {
			p.note("your login to %s stays outside the sandbox; store a token that can only read: halter secret set %s --host %s", host, name, printable.Word(host))
		}
		_, place, _ := strings.Cut(strings.TrimRight(address, "/"), ":")
		p.note("to sign in, put %s/:_authToken=${%s} in the project's .npmrc, and grant the token: halter grant --sandbox %s --secret %s", place, name, p.Name, name)
	}
}

// pipSetting matches a line of `pip config list`.
var pipSetting = lazyregexp.New(`(?m)^([^.\n]+)\.([a-z-]+)=['"](.*)['"]\r?$`)

func (p *Proposal) addPython(ctx context.Context) {
	python := "python3"
	if p.tools.find(python) == "" {
		python = "python"
	}
	// The default index serves its files from a second host.
	defaults, err := p.tools.output(ctx, python, "-I", "-c", "from pip._internal.models.index import PyPI as p; print(p.simple_url, p.file_storage_domain)")
	var listed string
	if err == nil {
		listed, err = p.tools.output(ctx, python, "-I", "-m", "pip", "config", "list")
	}
	if err != nil {
		p.unknownRegistry("Python", fmt.Errorf("pip could not be asked: %w", err))
		return
	}
	settings := map[string]string{}
	for _, section := range []string{"global", "install", ":env:"} { // A later one wins.
		for _, line := range pipSetting.FindAllStringSubmatch(listed, -1) {
			if line[1] == section {
				settings[line[2]] = strings.ReplaceAll(line[3], `\n`, " ")
			}
		}
	}
	public, files, _ := strings.Cut(defaults, " ")
	index := func(address, setting string) string {
		if address = p.addRegistry(cmp.Or(address, public), setting); strings.TrimSuffix(address, "/") == public {
			p.addRegistry("https://"+files, "the files of "+setting)
		}
		return address
	}
	var lines []string
	if address := index(settings["index-url"], "pip's index-url"); address != "" {
		lines = append(lines, "index-url = "+address)
	}
	var extra []string
	for address := range strings.FieldsSeq(settings["extra-index-url"]) {
		extra = append(extra, index(address, "pip's extra-index-url"))
	}
	if len(extra) > 0 {
		lines = append(lines, "extra-index-url = "+strings.Join(extra, " "))
	}
	if settings["trusted-host"] != "" {
		lines = append(lines, "trusted-host = "+settings["trusted-host"])
	}
	p.setDotfile(".config/pip/pip.conf", slices.Insert(lines, 0, "[global]")...)
	p.addAuthority(settings["cert"], "pip's cert")
	if len(p.files.named("uv.lock")) > 0 {
		if address := index(p.tools.uvIndex(), "uv's index"); address != "" {
			p.setDotfile(".config/uv/uv.toml", "[[index]]", fmt.Sprintf("url = %q", address), "default = true")
		}
	}
}

// uvIndex returns the index that the user has given uv, or "".
func (t userTools) uvIndex() string {
	var settings struct {
		IndexURL string `toml:"index-url"`
		Index    []struct {
			URL     string
			Default bool
		}
	}
	_ = readTOML(filepath.Join(t.folder("XDG_CONFIG_HOME", ".config"), "uv", "uv.toml"), &settings) // uv itself reports a mistake there.
	for _, index := range settings.Index {
		if index.Default {
			settings.IndexURL = index.URL
		}
	}
	return cmp.Or(os.Getenv("UV_DEFAULT_INDEX"), os.Getenv("UV_INDEX_URL"), settings.IndexURL)
}

// goProxy matches an entry of GOPROXY, which has commas or bars between its entries.
var goProxy = lazyregexp.New(`[^,|]+`)

func (p *Proposal) addGo(ctx context.Context) {
	names := []string{"GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE"}
	var settings map[string]string
	out, err := p.tools.output(ctx, "go", append([]string{"env", "-json"}, names...)...)
	if err = cmp.Or(err, json.Unmarshal([]byte(out), &settings)); err != nil {
		p.unknownRegistry("Go", err)
		return
	}
	settings["GOPROXY"] = goProxy.ReplaceAllStringFunc(settings["GOPROXY"], func(entry string) string {
		if entry = strings.TrimSpace(entry); entry == "direct" || entry == "off" || strings.HasPrefix(entry, "file:") {
			return entry
		} else if !strings.Contains(entry, "://") {
			entry = "https://" + entry
		}
		return p.addRegistry(entry, "Go's GOPROXY")
	})
	// GOSUMDB is NAME, NAME+KEY or NAME+KEY URL.
	if key, address, hasURL := strings.Cut(settings["GOSUMDB"], " "); hasURL {
		settings["GOSUMDB"] = key + " " + p.addRegistry(address, "Go's GOSUMDB")
	} else if name, _, _ := strings.Cut(key, "+"); name != "off" && name != "" {
		p.addRegistry("https://"+name, "Go's GOSUMDB")
	}
	var lines []string
	for _, name := range names {
		if settings[name] != "" {
			lines = append(lines, name+"="+settings[name])
		}
	}
	p.setDotfile(".config/go/env", lines...)
}

// addAuthorities lets commands trust what the user's tools trust, such as a company's proxy.
func (p *Proposal) addAuthorities() {
	for _, variable := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"} {
		p.addAuthority(os.Getenv(variable), variable)
	}
}

func (p *Proposal) addAuthority(file, setting string) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(file) || p.tools.distrusts(file) {
		return
	}
	if !slices.ContainsFunc(p.profile.CAFiles, func(had string) bool { return realPath(had) == realPath(file) }) {
		p.profile.CAFiles = append(p.profile.CAFiles, file)
		p.explain("trusts", file, "the certificate authorities of "+setting)
	}
}

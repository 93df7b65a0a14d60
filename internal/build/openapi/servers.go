package openapi

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/halter/halter/internal/network/hosts"
)

// address chooses the server that base_url stands for, and returns it if it is a whole URL.
func (b *builder) address(chosen []*operation) string {
	servers := b.spec.Servers
	if len(servers) == 0 { // Some documents name their server only at each path.
		servers = chosen[0].servers()
	}
	if b.base = b.first(servers); strings.HasPrefix(b.base, "/") {
		return ""
	}
	return b.base
}

func (o *operation) servers() openapi3.Servers {
	if o.Servers != nil && len(*o.Servers) > 0 {
		return *o.Servers
	}
	return o.item.Servers
}

// first returns the address of the first usable server, or of its twin with HTTPS. A relative address starts with a slash.
func (b *builder) first(servers openapi3.Servers) string {
	var usable []string
	for _, server := range servers {
		if address := b.resolve(server); address != "" {
			usable = append(usable, address)
		}
	}
	if len(servers) == 0 {
		return b.resolve(&openapi3.Server{URL: "/"})
	} else if len(usable) == 0 {
		return "/"
	} else if secure := "https:" + strings.TrimPrefix(usable[0], "http:"); slices.Contains(usable, secure) {
		return secure
	}
	return usable[0]
}

// resolve gives each variable of a server its default. It returns "" if the result is no address.
func (b *builder) resolve(server *openapi3.Server) string {
	if server == nil {
		return ""
	}
	var pairs []string
	for name, variable := range server.Variables {
		pairs = append(pairs, "{"+name+"}", cmp.Or(variable, &openapi3.ServerVariable{}).Default)
	}
	text := strings.NewReplacer(pairs...).Replace(strings.TrimSpace(server.URL))
	address, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, "{}") {
		return ""
	}
	address = cmp.Or(b.location, &url.URL{Path: "/"}).ResolveReference(address)
	if address.User, address.RawQuery, address.Fragment = nil, "", ""; address.Host == "" && address.Scheme == "" {
		return address.EscapedPath()
	}
	address.Scheme = cmp.Or(address.Scheme, "https")
	if _, err := hosts.ForURL(address.String()); err != nil {
		return ""
	}
	return strings.TrimRight(address.String(), "/")
}

// serverOf returns the operation's own server, or "" if it uses base_url. It also returns the host to ask for, which is
// empty for one that only a person can grant.
func (b *builder) serverOf(o *operation) (server, host string, err error) {
	own := o.servers()
	if len(own) > 0 && !slices.ContainsFunc(own, func(s *openapi3.Server) bool { return b.resolve(s) == b.base }) {
		if !slices.ContainsFunc(own, func(s *openapi3.Server) bool { return b.resolve(s) != "" }) {
			return "", "", fmt.Errorf("its server %.100q is not an http or https address", cmp.Or(own[0], &openapi3.Server{}).URL)
		}
		server = b.first(own)
	}
	if base, err := url.Parse(b.base); err == nil && base.Host != "" { // Then it moves along with base_url.
		if rest, same := strings.CutPrefix(server+"/", base.Scheme+"://"+base.Host+"/"); same {
			server = "/" + rest
		}
	}
	if server == "" || server[0] == '/' {
		return server, "{" + BaseURL + "}", nil
	}
	host, public := hostOf(server)
	if !public {
		return server, "", nil
	} else if !slices.Contains(b.hosts, host) {
		b.hosts = append(b.hosts, host)
	}
	return server, host, nil
}

func hostOf(address string) (host string, public bool) {
	pattern, err := hosts.ForURL(address)
	return pattern.String(), err == nil && pattern.Public()
}

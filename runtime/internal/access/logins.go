package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/internal/network/oauth"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/outbound"
)

// Login returns the caller's account for a login that a Wasm plugin has described.
func (a *Access) Login(ctx context.Context, described oauth.Login) (*logins.Account, error) {
	return a.Logins.Guest(ctx, a.holder(), described)
}

func (a *Access) holder() logins.Holder {
	from := a.Requester()
	route := &loginTransport{issuer: a.Issuer, set: a.Rights.Set, from: from, plugin: a.Plugin, hosts: a.Plugin.Grants.Hosts, used: &a.Used}
	return logins.Holder{Owner: secrets.Owner{Tenant: from.Tenant, User: from.Name}, Plugin: cmp.Or(a.Plugin.LoginOf, a.Plugin.Name), Transport: route, Secrets: a.Rights.Config.Secrets}
}

// accountFor returns the login that a request is to be sent with, and the hosts that may get its token. For most
// requests there is none.
func (a *Access) accountFor(request *http.Request) (*logins.Account, []hosts.Pattern) {
	p := a.Plugin
	if !isRemote(p) {
		if id := logins.PlaceholderIn(request.Header); id != "" {
			return a.Logins.ByPlaceholder(a.holder(), id), slices.DeleteFunc(patterns(p.Grants.Hosts), hosts.Pattern.Any)
		}
		return nil, nil
	}
	address := plugins.Expand(p.Values[plugins.BaseURL], p.Values)
	own, err := hosts.ForURL(address)
	if err != nil || request.Header.Get("Authorization") != "" {
		return nil, nil
	}
	account := a.Logins.Server(a.holder(), address)
	account.HasKey = len(p.Package.Server.Secrets) > 0
	return account, []hosts.Pattern{own}
}

func isRemote(p *grants.Plugin) bool {
	return p.Package.Server != nil && p.Package.Server.Remote != nil
}

func patterns(names []string) (all []hosts.Pattern) {
	for _, name := range names {
		if p, err := hosts.Parse(name); err == nil {
			all = append(all, p)
		}
	}
	return all
}

func covered(host hosts.Pattern, by []hosts.Pattern) bool {
	return slices.ContainsFunc(by, func(p hosts.Pattern) bool { return p.Covers(host) })
}

// sendWithLogin sends a request with a login's token, which the gateway puts in only at the given hosts.
func (a *Access) sendWithLogin(ctx context.Context, grant *egress.Grant, request *http.Request, account *logins.Account, at []hosts.Pattern) (*http.Response, error) {
	host, err := hosts.ForURL(request.URL.String())
	if name := a.Plugin.Name; err == nil && !isRemote(a.Plugin) && !covered(host, at) {
		err := callerr.Deny("halter grant "+name+" --host "+printable.Word(host.String()), "%s may send its token only to hosts that are granted by name, and %s is not", name, host)
		a.NoteDenial(err)
		return nil, err
	}
	response, err := account.Send(request.WithContext(ctx), func(request *http.Request, token oauth.Token) (*http.Response, error) {
		if token.Access == "" {
			return a.send(ctx, grant, request)
		}
		return a.send(ctx, outbound.WithToken(grant, account.Placeholder(), token, at), request)
	})
	if errors.Is(err, logins.ErrNeeded) {
		err = callerr.Denied(err)
		a.NoteDenial(err)
	}
	return response, err
}

// LoginTransport returns the transport for a login that a person makes or ends, outside any call. A remote server
// also gets the given hosts, and a plugin that is not being served counts as a remote server.
func (s *Services) LoginTransport(set *grants.Set, user identity.User, plugin string, granted []string) http.RoundTripper {
	t := &loginTransport{issuer: s.Issuer, set: set, from: identity.Requester{User: user, Tool: plugin}, plugin: set.Plugin(plugin), hosts: granted, used: new(audit.Usage)}
	if t.plugin != nil {
		t.hosts = slices.Concat(t.plugin.Grants.Hosts, granted)
	}
	return t
}

// A loginTransport sends the requests of a login to its authorization server.
type loginTransport struct {
	issuer *outbound.Issuer
	set    *grants.Set
	from   identity.Requester
	// plugin is nil for a remote server that is not installed.
	plugin *grants.Plugin
	hosts  []string
	used   *audit.Usage
}

func (t *loginTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	grant, err := t.grant(request)
	if err != nil {
		return nil, err
	}
	grant.OwnRequests = true
	response, err := t.set.Network.Do(egress.WithoutRedirects(request.Context()), grant, request)
	if denial, ok := errors.AsType[*egress.Denial](err); ok {
		err = t.explain(denial)
	}
	return response, err
}

// grant returns what a request may reach. A guest chooses the address and the content of its login's requests, so
// they get the guest's own grants. A remote server chooses only the address, so any public one is allowed too.
func (t *loginTransport) grant(request *http.Request) (*egress.Grant, error) {
	if t.plugin != nil && !isRemote(t.plugin) {
		return t.issuer.Grant(request.Context(), t.set.Config, outbound.Sender{Requester: t.from, Grants: t.plugin.Network, Observer: t.used})
	}
	host, port, err := hosts.Target(request.URL)
	if err != nil {
		return nil, err
	} else if err := t.set.Managed.CheckGrants(plugins.Capabilities{Hosts: []string{hosts.For(host, port).String()}}); err != nil {
		return nil, callerr.Denied(err)
	}
	return &egress.Grant{
		Hosts: patterns(append(slices.Clip(t.hosts), "*:"+strconv.Itoa(port))),
		Observe: func(use egress.Use) error {
			t.used.AddUse(use)
			return nil
		},
	}, nil
}

func (t *loginTransport) explain(d *egress.Denial) error {
	if t.plugin != nil {
		return t.plugin.Network.Explain(d)
	}
	var flags []string
	for _, host := range append(slices.Clip(t.hosts), d.Pattern) {
		flags = append(flags, "--host "+printable.Word(host))
	}
	return callerr.Denied(hint.With(fmt.Errorf("the login %w", d), "if that is the server's authorization server, run the command again with %s", strings.Join(flags, " ")))
}

package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

const (
	remotePrefix = "remote:"
	maxAddress   = 4 << 10
)

// parseAddress checks the URL of a remote server.
func parseAddress(address string) (*url.URL, error) {
	const example = "write it as remote:https://mcp.example.com/mcp"
	parsed, err := url.Parse(address)
	if _, bad := hosts.ForURL(address); err != nil || bad != nil || len(address) > maxAddress {
		// The address is not repeated, since it may hold a key.
		return nil, hint.With(fmt.Errorf("a remote server's address must be an http or https URL of up to %d KiB", maxAddress>>10), example)
	} else if parsed.User != nil {
		return nil, hint.With(errors.New("a remote server's address may not hold a user or a password, since it becomes part of the package"),
			"send those in a header: --header 'Authorization: Basic {SECRET}'")
	}
	return parsed, nil
}

// suggestRemote adds a hint to the failure to get a module from a URL, if that URL looks like an MCP server's.
func suggestRemote(err error, source string) error {
	if address, _, _ := strings.Cut(source, "?"); strings.HasSuffix(address, ".wasm") || !strings.Contains(address, "mcp") && !strings.HasSuffix(address, "/sse") {
		return err
	}
	return hint.With(err, "if this is the address of an MCP server, put remote: before it")
}

var errRemoteReveal = hint.With(errors.New("a secret cannot be revealed to a remote server, because halter itself puts the value in each request"),
	"leave --reveal out; --secret and --header say where a key goes")

func isRevealed(s plugins.Secret) bool { return s.Reveal }

func isRemote(pkg *plugins.Package) bool {
	return pkg != nil && pkg.Server != nil && pkg.Server.Remote != nil
}

// fromRemote builds the package of the server that a source such as remote:https://mcp.example.com/mcp names.
func (i *Installer) fromRemote(ctx context.Context, source string, r *recipe) (*Candidate, error) {
	address := strings.TrimPrefix(source, remotePrefix)
	parsed, err := parseAddress(address)
	switch {
	case err != nil:
		return nil, err
	case r.RunIn != "" || r.Bin != "" || len(r.Args) > 0:
		return nil, hint.With(errors.New("a remote server runs elsewhere, so it takes no --run-in, --bin or arguments"), "leave them out")
	case slices.ContainsFunc(r.named, isRevealed):
		return nil, errRemoteReveal
	case i.offline():
		return nil, hint.With(fmt.Errorf("%s cannot be listed, since halter is offline", source), "build its package on another machine, and bring that in a bundle")
	}
	if r.Headers, err = completeHeaders(address, r); err != nil {
		return nil, err
	}
	pkg := remotePackage(address, parsed, r)
	c := &Candidate{Source: source, Origin: "the listing of the server at " + parsed.Host, unpackaged: keysInAddress(parsed)}
	listed, ownName, err := i.listRemote(ctx, pkg, r)
	if err != nil {
		return nil, err
	}
	if c.Package = listed; nameOfHost(parsed) == "" && ownName != "" {
		listed.Manifest.Name = serverName(strings.ReplaceAll(ownName, " ", "-"), "")
	}
	return c, c.seal(nil)
}

// remotePackage returns the package of a remote server, without its listing.
func remotePackage(address string, parsed *url.URL, r *recipe) *plugins.Package {
	server := &plugins.Server{Remote: &plugins.Remote{Transport: plugins.StreamableHTTP, Headers: r.Headers}}
	manifest := plugins.Manifest{
		Name: cmp.Or(nameOfHost(parsed), "remote"), Description: "The MCP server at " + parsed.Host,
		Settings: map[string]plugins.Setting{plugins.BaseURL: {Type: "url", Default: address, Description: "the server's address"}},
	}
	where := placesOfVariables(address, r.Headers)
	for _, name := range slices.Sorted(maps.Keys(where)) {
		if _, set := r.Settings[name]; set {
			server.Settings, manifest.Settings[name] = append(server.Settings, name), plugins.Setting{Required: true}
		} else {
			server.Secrets = append(server.Secrets, name)
		}
	}
	// A package may not ask for an address that is not public. Whoever adds it must grant that.
	if host, _ := hosts.ForURL(address); host.Public() {
		manifest.Capabilities = remoteRequest(server, address, "{"+plugins.BaseURL+"}")
	}
	return &plugins.Package{Manifest: manifest, Server: server}
}

// remoteRequest returns what a remote server needs: its host, and its secrets in the places that name them.
func remoteRequest(server *plugins.Server, address, host string) plugins.Capabilities {
	request, where := plugins.Capabilities{Hosts: []string{host}}, placesOfVariables(address, server.Remote.Headers)
	for _, name := range server.Secrets {
		request.Secrets = append(request.Secrets, plugins.Secret{Name: name, Hosts: []string{host}, In: where[name]})
	}
	return request
}

// nameOfHost makes a plugin's name of a public host: mcp.linear.app gives linear. For other hosts it returns "".
func nameOfHost(address *url.URL) string {
	name := strings.ToLower(address.Hostname())
	domain, err := publicsuffix.EffectiveTLDPlusOne(name)
	if host, _ := hosts.ForURL(address.String()); err != nil || !host.Public() || !strings.ContainsFunc(name, func(r rune) bool { return r > 'f' }) {
		return ""
	}
	first, _, _ := strings.Cut(domain, ".")
	return serverName(first, "")
}

// needed returns what a remote server needs under some settings. It fails if the server is at an address that is not
// public, and is not among the hosts that the person has granted.
func needed(pkg *plugins.Package, settings map[string]string, granted []string) (plugins.Capabilities, error) {
	address := cmp.Or(settings[plugins.BaseURL], pkg.Manifest.Settings[plugins.BaseURL].Default)
	parsed, err := parseAddress(address)
	if err != nil {
		return plugins.Capabilities{}, err
	}
	host, _ := hosts.ForURL(address)
	if !host.Public() && !hosts.Cover(granted, host.String()) {
		return plugins.Capabilities{}, hint.With(fmt.Errorf("%s is not a public address, and only a person can grant such an address", host),
			"run the command again with --host %s", printable.Word(host.String()))
	}
	if len(pkg.Server.Secrets) > 0 && parsed.Scheme == "http" && !hosts.Loopback(parsed.Hostname()) {
		return plugins.Capabilities{}, hint.With(fmt.Errorf("halter sends no secret over plain HTTP, so it cannot send %s to %s", pkg.Server.Secrets[0], host), "use the server's https address")
	}
	return remoteRequest(pkg.Server, address, host.String()), nil
}

// withPrivateAddress returns what a package asks for. A remote server's package cannot ask for an address that is
// not public, so once a person has granted that, it counts as asking for all that its server needs.
func withPrivateAddress(asked plugins.Capabilities, pkg *plugins.Package, settings map[string]string, granted []string) (plugins.Capabilities, error) {
	if !isRemote(pkg) {
		return asked, nil
	}
	request, err := needed(pkg, settings, granted)
	if len(asked.Hosts) == 0 {
		asked = request
	}
	return asked, err
}

// listRemote asks a server for its listing, over the transport that it turns out to speak. It also returns the name
// that the server gives itself.
func (i *Installer) listRemote(ctx context.Context, pkg *plugins.Package, r *recipe) (listed *plugins.Package, name string, err error) {
	trial := runtime.Trial{Limits: r.Limits.Or(plugins.Limits{Timeout: plugins.Duration(2 * startTimeout)})}
	if trial.Settings, err = pkg.Manifest.Configure(declaredSettings(pkg, r.Settings)); err != nil {
		return nil, "", err
	}
	granted, err := needed(pkg, trial.Settings, r.Grants.Hosts)
	if err != nil {
		return nil, "", err
	}
	granted.Hosts = merged(granted.Hosts, r.Grants.Hosts, sameHost) // The server may redirect to one of them.
	if err := i.managed.CheckGrants(granted); err != nil {
		return nil, "", err
	}
	if granted.Secrets, trial.Revealed, err = i.keysForListing(ctx, granted.Secrets, r); err != nil {
		return nil, "", err
	}
	err = i.withLogin(ctx, logins.Address(pkg, trial.Settings, granted.Secrets), granted.Hosts, r, func(login string) (err error) {
		_, end := i.Progress("connecting")
		defer end()
		listed, name, err = i.harness.DescribeRemote(ctx, pkg, granted, trial, login)
		if first := err; errors.Is(first, runtime.ErrNotStreamable) {
			pkg.Server.Remote.Transport = plugins.SSE
			if listed, name, err = i.harness.DescribeRemote(ctx, pkg, granted, trial, login); err != nil && hint.Of(err) == "" && ctx.Err() == nil {
				if hint.Of(first) != "" { // The server has said why it refused, as for a wrong key.
					return first
				}
				err = fmt.Errorf("it speaks neither streamable HTTP nor SSE: %w", err)
			}
		}
		return err
	})
	if err == nil || ctx.Err() != nil {
		return listed, name, cmp.Or(ctx.Err(), err)
	}
	failure := fmt.Errorf("cannot list the server at %s: %w", granted.Hosts[0], err)
	// The plugin is not installed yet, so a hint cannot name it.
	if _, flags, ok := strings.Cut(hint.Of(err), " grant "+pkg.Manifest.Name+" "); ok {
		return nil, "", hint.With(failure, "run the command again with --host %s %s", printable.Word(granted.Hosts[0]), flags)
	}
	return nil, "", hint.Default(failure, "check the address in the server's documentation; it often ends in /mcp or /sse")
}

// declaredSettings leaves out the settings that a package does not have. The plan reports those.
func declaredSettings(pkg *plugins.Package, settings map[string]string) map[string]string {
	declared := maps.Clone(settings)
	maps.DeleteFunc(declared, func(name, _ string) bool {
		_, ok := pkg.Manifest.Settings[name]
		return !ok
	})
	return declared
}

// keysForListing returns the grants of the secrets that are stored. It asks the person for the others, and returns their values.
func (i *Installer) keysForListing(ctx context.Context, asked []plugins.Secret, r *recipe) (stored []plugins.Secret, typed map[string]string, err error) {
	for _, secret := range asked {
		if j := slices.IndexFunc(r.Grants.Secrets, sameName(secret)); j >= 0 {
			secret.Use = r.Grants.Secrets[j].Use
		}
		answer, answered := r.answers.secrets[secret.Stored()]
		known, err := i.vault.FindFor(ctx, i.state.Config.Secrets, logins.Local, secret.Stored())
		if err != nil {
			return nil, nil, err
		} else if known != nil && !answered {
			stored = append(stored, secret)
			continue
		}
		if !answered && r.installing && i.Ask != nil {
			if answer, err = i.Ask(ctx, Variable{Name: secret.Stored(), Secret: true, Hosts: secret.Hosts}); err != nil {
				return nil, nil, err
			}
		}
		if answer.Value == "" {
			return nil, nil, hint.With(fmt.Errorf("the server is listed with the secret %s, which is not set", secret.Stored()),
				"%s", i.vault.SetCommand(ctx, i.state.Config, secret.Stored(), secret.Hosts))
		}
		r.answers.secrets, typed = overlaid(r.answers.secrets, map[string]Answer{secret.Stored(): answer}), overlaid(typed, map[string]string{secret.Name: answer.Value})
	}
	return stored, typed, nil
}

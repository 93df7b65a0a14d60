// Package outbound prepares the way out for one plugin or sandbox. It turns the hosts and secrets that
// were granted into an [egress.Grant], and adds the checks that need the database: where a secret may
// be sent, and exposure.
package outbound

import (
	"encoding/pem"
	"net/url"
	"slices"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/egress"
)

// A Network is the gateway for one setting of private_networks and ca_files.
type Network struct {
	*egress.Gateway
	// CAFiles name the files of the certificate authorities that are trusted beside the system's.
	CAFiles []string
	private []string
}

// NewNetwork returns the network for a config. That is old, which may be nil, if the settings are the
// same. The resolver, dialer and roots in options replace the machine's own.
func NewNetwork(home config.Home, c *config.Config, options egress.Options, old *Network) (*Network, error) {
	if old != nil && slices.Equal(old.private, c.PrivateNetworks) && slices.Equal(old.CAFiles, c.CAFiles) {
		return old, nil
	}
	private, err := c.Networks()
	if err != nil {
		return nil, err
	}
	authorities, err := home.LazyAuthorities(c)
	if err != nil {
		return nil, err
	}
	options.PrivateNetworks, options.DefaultRootCAs = private, authorities
	if options.Dial != nil {
		options.Proxy = func(*url.URL) (*url.URL, error) { return nil, nil }
	}
	return &Network{egress.New(options), c.CAFiles, c.PrivateNetworks}, nil
}

// Certificates returns, as PEM, the authorities that a sandbox must trust: the gateway's own and those
// of ca_files. A command needs the latter because it talks TLS directly to a host that has no secret.
// A private key in one of those files is left out.
func (n *Network) Certificates(home config.Home, moreFiles ...string) ([]byte, error) {
	const largest = 4 << 20
	all := slices.Clone(n.CACert())
	for _, name := range slices.Concat(n.CAFiles, moreFiles) {
		text, err := home.ReadText(name, largest)
		if err != nil {
			return nil, hint.With(err, "mend ca_files in %s", home.Config)
		}
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				all = append(all, pem.EncodeToMemory(block)...)
			}
		}
	}
	return all, nil
}

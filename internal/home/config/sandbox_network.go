package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
)

const (
	// sshPort is the port of an SSH host that names none.
	sshPort = 22
	// maxPorts bounds the ports of a profile, since a sandbox checks each of them several times a second.
	maxPorts = 64
)

func checkPort(port int) error {
	if port < 1 || port > 65535 {
		return fmt.Errorf("the port %d is not a number from 1 to 65535", port)
	}
	return nil
}

// SSHHost returns the single spelling of an entry of [Sandbox.SSH]: the host, and its port unless that is 22.
func SSHHost(entry string) (string, error) {
	if strings.ContainsAny(entry, "*@/") {
		return "", hint.With(errors.New("an SSH host is one name or address, without a wildcard, scheme, user or path"), "write it as host or host:port")
	}
	host, port, err := hosts.Split(strings.TrimSpace(entry))
	if err != nil {
		return "", hint.With(err, "write it as host or host:port")
	}
	return strings.TrimSuffix(net.JoinHostPort(host, strconv.Itoa(cmp.Or(port, sshPort))), ":22"), nil
}

// SSHAddresses returns each valid entry as host:port.
func SSHAddresses(entries []string) (addresses []string) {
	for _, entry := range entries {
		if host, port, err := hosts.Split(strings.TrimSpace(entry)); err == nil {
			addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(cmp.Or(port, sshPort))))
		}
	}
	return addresses
}

func checkSSHHost(entry string) error {
	_, err := SSHHost(entry)
	return err
}

// CheckNetwork refuses ports and SSH hosts that are malformed.
func (s Sandbox) CheckNetwork() error {
	if len(s.Ports) > maxPorts {
		return yamlfile.At(fmt.Errorf("%d ports are over the limit of %d", len(s.Ports), maxPorts), "ports")
	}
	return cmp.Or(yamlfile.CheckList("ports", s.Ports, checkPort), yamlfile.CheckList("ssh", s.SSH, checkSSHHost))
}

// NetworkLines describes the profile's ports and its use of SSH, one grant to a line.
func (s Sandbox) NetworkLines() (lines []string) {
	for _, port := range s.Ports {
		lines = append(lines, "port "+strconv.Itoa(port))
	}
	for _, host := range s.SSH {
		lines = append(lines, "git over SSH to "+host)
	}
	if s.SSHKey != "" {
		lines = append(lines, "SSH key "+s.SSHKey)
	}
	return lines
}

// CheckProfile refuses a sandbox profile that has more than the file allows. An SSH host also counts as a host.
func (m *Managed) CheckProfile(profile Sandbox) error {
	for _, port := range profile.Ports {
		if m.Ports != nil && !slices.Contains(m.Ports, port) {
			return m.Refuse("the grant of port %d", port)
		}
	}
	addresses := SSHAddresses(profile.SSH)
	for _, address := range addresses {
		if m.SSH != nil && !slices.Contains(SSHAddresses(m.SSH), address) {
			return m.Refuse("the grant of git over SSH to %s", address)
		}
	}
	grants := profile.Grants()
	grants.Hosts = slices.Concat(grants.Hosts, addresses)
	return cmp.Or(m.CheckPins(profile), m.CheckGrants(grants), m.CheckGit(profile.Git))
}

package gitssh

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

// trustKnownHosts makes a config accept only the keys that the user knows for a server. It fails if there is none.
func (c Client) trustKnownHosts(config *ssh.ClientConfig, address string) error {
	check, err := knownhosts.New(slices.DeleteFunc(slices.Clone(c.KnownHosts), func(file string) bool {
		info, err := os.Stat(file)
		return err != nil || !info.Mode().IsRegular()
	})...)
	if err != nil {
		return hint.With(fmt.Errorf("read the keys of SSH servers: %w", err), "mend that line of the file")
	}
	host, port, _ := net.SplitHostPort(address)
	connect := fmt.Sprintf("connect once with `ssh -p %s %s`, and check the fingerprint that it shows", port, printable.Word(host))

	// A server has several keys, and must be asked for one that is known. The error for a wrong key lists those.
	wrong, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	mismatch, ok := errors.AsType[*knownhosts.KeyError](check(address, &net.TCPAddr{}, wrong))
	if !ok || len(mismatch.Want) == 0 {
		return hint.With(fmt.Errorf("the key of the SSH server %s is not in known_hosts", address), "%s", connect)
	}
	for _, known := range mismatch.Want {
		config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, algorithmsFor(known)...)
	}
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if check(address, &net.TCPAddr{}, key) != nil {
			return hint.With(errors.New("the server's key is not the one in known_hosts, so someone may be posing as the server"), "%s", connect)
		}
		return nil
	}
	return nil
}

// algorithmsFor returns the algorithms with which a server can prove that a line of known_hosts is about it.
func algorithmsFor(known knownhosts.KnownKey) []string {
	text, _ := os.ReadFile(known.Filename)
	if lines := strings.Split(string(text), "\n"); known.Line <= len(lines) && strings.HasPrefix(strings.TrimSpace(lines[known.Line-1]), "@cert-authority") {
		return slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys, func(name string) bool { return !strings.Contains(name, "-cert-") })
	}
	if known.Key.Type() == ssh.KeyAlgoRSA {
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	return []string{known.Key.Type()}
}

package gitssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/hint"
)

const maxKeyFile = 64 << 10

// keys returns the keys to offer. Those of the agent work until ctx ends.
func (c Client) keys(ctx context.Context) ([]ssh.Signer, error) {
	if c.KeyFile != "" {
		key, err := readKey(c.KeyFile)
		if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
			same := slices.DeleteFunc(c.agentKeys(ctx), func(key ssh.Signer) bool {
				return locked.PublicKey == nil || !bytes.Equal(key.PublicKey().Marshal(), locked.PublicKey.Marshal())
			})
			if len(same) > 0 {
				return same, nil
			}
			return nil, hint.With(errors.New("the profile's SSH key has a passphrase"), "add it to your ssh-agent with ssh-add")
		} else if err != nil {
			return nil, hint.With(fmt.Errorf("read the profile's SSH key: %w", err), "set ssh_key in the profile to the file of a private key")
		}
		return []ssh.Signer{key}, nil
	}
	keys := c.agentKeys(ctx)
	for _, file := range c.UsualKeys {
		if key, err := readKey(file); err == nil {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, hint.With(errors.New("halter has no SSH key to sign in with"),
			"add one to your ssh-agent and start halter with SSH_AUTH_SOCK set, or grant a key's file with --ssh-key")
	}
	return keys, nil
}

func readKey(file string) (ssh.Signer, error) {
	text, err := textfile.ReadAtMost(file, maxKeyFile)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(text)
}

// agentKeys returns no keys if the agent does not answer, as ssh does.
func (c Client) agentKeys(ctx context.Context) []ssh.Signer {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.Agent)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	keys, _ := agent.NewClient(conn).Signers()
	return keys
}

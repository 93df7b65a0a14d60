package npm

import (
	"context"
	"errors"
)

// Newest returns the version that [Client.Install] would choose for a spec, and the one that it would choose for the
// package's name alone. wanted is empty if no version fits the spec any more.
func (c *Client) Newest(ctx context.Context, spec string) (wanted, latest string, err error) {
	name, text, err := ParseSpec(spec)
	if err != nil {
		return "", "", err
	}
	registry, err := c.openRegistry()
	if err != nil {
		return "", "", err
	}
	defer registry.close()
	lists, err := newVersionLists(registry)
	if err != nil {
		return "", "", err
	}
	pick := func(text string) (string, error) {
		r, err := parseRequest(name, text)
		if err != nil {
			return "", err
		}
		m, err := lists.pick(ctx, r)
		if err != nil {
			return "", err
		}
		return m.Version, nil
	}
	if latest, err = pick("*"); err != nil {
		return "", "", err
	} else if wanted, err = pick(text); errors.Is(err, errNotFound) {
		err = nil
	}
	return wanted, latest, err
}

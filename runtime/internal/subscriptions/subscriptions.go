// Package subscriptions counts the subscribers of each resource, because several clients can share a session.
package subscriptions

import (
	"crypto/sha256"
	"sync"
)

// Counts holds the number of subscribers by URI. The zero value is ready for use, and safe for concurrent use.
type Counts struct {
	mu sync.Mutex // held while a plugin is told, so that it hears of changes in their order
	// byURI is keyed by hash, so that a session's memory does not grow with the length of its URIs.
	byURI map[[sha256.Size]byte]int
}

// Add counts a subscriber. It calls tell for a resource's first subscriber, who is not counted if that fails.
func (c *Counts) Add(uri string, tell func() error) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.change(uri, 1) == 1 {
		if err = tell(); err != nil {
			c.change(uri, -1)
		}
	}
	return err
}

// Remove undoes one [Counts.Add] that succeeded. It calls tell if no subscriber is left.
func (c *Counts) Remove(uri string, tell func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.change(uri, -1) != 0 {
		return nil
	}
	return tell()
}

func (c *Counts) change(uri string, by int) (total int) {
	if c.byURI == nil {
		c.byURI = map[[sha256.Size]byte]int{}
	}
	key := sha256.Sum256([]byte(uri))
	if c.byURI[key] += by; c.byURI[key] == 0 {
		delete(c.byURI, key)
	}
	return c.byURI[key]
}

package config

import (
	"errors"
	"fmt"

	"github.com/halter/halter/internal/message/hint"
)

// maxPrice keeps the sums of costs within what the database holds.
const maxPrice = 10_000_000

// A Price is what a million tokens of one model cost. All prices are in the same currency.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
	// CacheRead and CacheWrite replace Input for the tokens that were read from the cache or written to it.
	CacheRead  *float64 `json:"cache_read,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
}

func (p Price) check(string) error {
	if (p.Input == 0) != (p.Output == 0) {
		return hint.With(errors.New("it needs both input and output"), "give what a million tokens of each kind cost")
	}
	for _, amount := range []*float64{&p.Input, &p.Output, p.CacheRead, p.CacheWrite} {
		if amount != nil && (*amount < 0 || *amount > maxPrice) {
			return fmt.Errorf("the price of a million tokens must be from 0 to %d", maxPrice)
		}
	}
	return nil
}

// Daily is what one user's runs may use together in a day. A field that is zero sets no limit.
type Daily struct {
	Tokens int64   `json:"tokens,omitempty"`
	Cost   float64 `json:"cost,omitempty"`
}

func (c *Config) checkDaily(r Role) error {
	switch d, price := r.Daily, c.Prices[c.Model.Name]; {
	case d.Tokens < 0 || d.Cost < 0:
		return errors.New("a budget cannot be negative")
	case d != (Daily{}) && len(r.Delegate) > 0 && r.Runs == 0:
		return hint.With(errors.New("the role only starts runs for other users, and those do not count against its budget"),
			"set daily on the roles that it delegates, which limits each of those users")
	case d.Cost > 0 && c.Model.Name != "" && price.Input == 0 && price.Output == 0:
		return hint.With(fmt.Errorf("the model %.100q has no price above 0, so its runs would never reach this cost", c.Model.Name),
			"add what a million tokens cost: prices: {%.100q: {input: 3, output: 15}}", c.Model.Name)
	}
	return nil
}

package config

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/plugins"
)

const previousFormat = 1

// Previous describes a plugin as it was before its package was last replaced. It is kept in the package store, under the
// digest that [plugins.Locked.Previous] names.
type Previous struct {
	Format int            `json:"format"`
	Entry  Plugin         `json:"entry"`
	Locked plugins.Locked `json:"locked"`
}

// Marshal returns the stored form of p.
func (p Previous) Marshal() []byte {
	p.Format, p.Locked.Previous = previousFormat, ""
	data, _ := json.Marshal(p) // An entry holds nothing that JSON cannot.
	return data
}

// ParsePrevious reads what [Previous.Marshal] wrote.
func ParsePrevious(data []byte) (p Previous, err error) {
	const what = "the record of a plugin's previous version"
	if err = json.Unmarshal(data, &p); err != nil {
		err = fmt.Errorf("%s is damaged: %w", what, err)
	}
	return p, cmp.Or(yamlfile.CheckFormat(what, p.Format, previousFormat), err)
}

package source

import (
	"errors"
	"regexp"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/egress"
)

// runLength is how many consecutive letters and digits of a value count as a part of it.
const runLength = 16

// A Redactor replaces true values in what a server writes while it is listed. Beyond what a scrubber finds, it replaces
// each word that holds a part of a value, because servers and logs shorten long keys.
type Redactor struct {
	scrubber egress.Scrubber
	words    *regexp.Regexp
	// runs holds the placeholder for each part of a value.
	runs map[string]string
}

// NewRedactor returns a Redactor for values, which are given by the names of their secrets.
func NewRedactor(values map[string]string) *Redactor {
	r := &Redactor{words: regexp.MustCompile(`[\w+-]+`), runs: map[string]string{}}
	for name, value := range values {
		placeholder := secrets.Placeholder(name)
		r.scrubber.Add(value, placeholder)
		for _, word := range r.words.FindAllString(value, -1) {
			for end := runLength; end <= len(word); end++ {
				r.runs[word[end-runLength:end]] = placeholder
			}
		}
	}
	return r
}

// Text returns text with placeholders in place of the values.
func (r *Redactor) Text(text string) string {
	return r.words.ReplaceAllStringFunc(r.scrubber.String(text), func(word string) string {
		for end := runLength; end <= len(word); end++ {
			if placeholder, ok := r.runs[word[end-runLength:end]]; ok {
				return placeholder
			}
		}
		return word
	})
}

// FromError returns err itself if it holds no value.
func (r *Redactor) FromError(err error) error {
	if text := r.Text(err.Error()); text != err.Error() {
		return hint.With(errors.New(text), "%s", r.Text(hint.Of(err)))
	}
	return err
}

package toolschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/halter/halter/internal/format/jsonsize"
)

const (
	maxDepth = 128
	// MaxValues limits the values of a call's arguments.
	MaxValues = 1_000_000
	// maxDigits bounds a number's length and its exponent, since it is compared as an exact fraction.
	maxDigits = 400
)

// A reader builds values from jsontext's tokens. Unlike encoding/json, jsontext refuses what parsers
// disagree about: repeated keys, invalid UTF-8 and halves of surrogate pairs.
type reader struct {
	*jsontext.Decoder
	values  int
	ordered bool // objects are read as object, not as map[string]any
	// text is a copy of a schema's JSON, from which its strings are cut. That saves an allocation for each. It is empty
	// for arguments, which may be too large to copy.
	text string
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// read returns the value of data, with numbers as json.Number, and how many values it is made of.
func read(data []byte, ordered bool) (v any, values int, err error) {
	if !utf8.Valid(data) {
		return nil, 0, errors.New("the text is not valid UTF-8")
	}
	r := reader{Decoder: decoders.Get().(*jsontext.Decoder), ordered: ordered}
	if ordered {
		r.text = string(data)
	}
	r.Reset(bytes.NewBuffer(data)) // jsontext reads a Buffer without copying it
	defer func() {
		r.Reset(new(bytes.Buffer))
		decoders.Put(r.Decoder)
	}()
	v, err = r.value()
	if rest := bytes.TrimLeft(data[r.InputOffset():], " \t\r\n"); err == nil && len(rest) > 0 {
		err = &jsontext.SyntacticError{ByteOffset: int64(len(data) - len(rest))}
	}
	return v, r.values, reword(err, data)
}

// DecodedSize estimates, from above, how much memory the values of JSON take once they are decoded.
func DecodedSize(data []byte) int64 {
	return int64(len(data) + jsonsize.PerValue*min(jsonsize.Values(data), MaxValues))
}

// reword replaces an error of jsontext, whose text may be long, with a short one for a model.
func reword(err error, data []byte) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON ends too early")
	case !isSyntax:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("the key %s is given twice", brief(syntax.JSONPointer.LastToken()))
	case bytes.HasPrefix(bytes.ToLower(data[syntax.ByteOffset:]), []byte(`\ud`)):
		return fmt.Errorf("the JSON has half of a surrogate pair at byte %d", syntax.ByteOffset+1)
	}
	c, _ := utf8.DecodeRune(data[syntax.ByteOffset:])
	return fmt.Errorf("the JSON has an unexpected %q at byte %d", c, syntax.ByteOffset+1)
}

func (r *reader) value() (any, error) {
	if r.values++; r.values > MaxValues {
		return nil, fmt.Errorf("the JSON has more than %d values", MaxValues)
	} else if r.StackDepth() > maxDepth {
		return nil, fmt.Errorf("the JSON is nested more than %d deep", maxDepth)
	}
	from := r.InputOffset()
	token, err := r.ReadToken()
	switch token.Kind() {
	case '"':
		return r.string(token, from), nil
	case '0':
		return r.number(token.String())
	case 't', 'f':
		return token.Bool(), nil
	case '[':
		return r.array()
	case '{':
		return r.object()
	}
	return nil, err
}

// string returns the value of the string that was just read. from is the offset at which the token before it ended.
func (r *reader) string(token jsontext.Token, from int64) string {
	if r.text != "" {
		if _, inner, _ := strings.Cut(r.text[from:r.InputOffset()-1], `"`); !strings.Contains(inner, `\`) {
			return inner
		}
	}
	return token.String()
}

func (r *reader) array() (any, error) {
	items := []any{}
	for r.PeekKind() != ']' {
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := r.ReadToken()
	return items, err
}

func (r *reader) object() (any, error) {
	members := make(object, 0, 12) // on the stack, for all but large objects
	var byKey map[string]any
	if !r.ordered {
		byKey = map[string]any{}
	}
	for {
		from := r.InputOffset()
		token, err := r.ReadToken()
		switch {
		case token.Kind() != '"' && r.ordered:
			return slices.Clone(members), err
		case token.Kind() != '"':
			return byKey, err
		}
		m := member{key: r.string(token, from)}
		if m.value, err = r.value(); err != nil {
			return nil, err
		} else if r.ordered {
			members = append(members, m)
		} else {
			byKey[m.key] = m.value
		}
	}
}

func (r *reader) number(text string) (any, error) {
	exponent := 0
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		exponent, _ = strconv.Atoi(strings.TrimLeft(text[i+1:], "+-")) // the largest int if it overflows
	}
	if len(text) > maxDigits || exponent > maxDigits {
		return nil, fmt.Errorf("the number at byte %d has more than %d digits", int(r.InputOffset())-len(text)+1, maxDigits)
	}
	return json.Number(text), nil
}

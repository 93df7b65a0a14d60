package plugins

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/halter/halter/internal/yamlfile"
)

// Limits bound one plugin. A zero field takes halter's default.
type Limits struct {
	Timeout     Duration `json:"timeout,omitempty"`     // of one call
	Memory      Size     `json:"memory,omitempty"`      // of one instance
	Output      Size     `json:"output,omitempty"`      // of one call's result
	Log         Size     `json:"log,omitempty"`         // of what one call logs
	Concurrency int      `json:"concurrency,omitempty"` // calls that run at once; the others wait
}

// Or returns l with its zero fields taken from other.
func (l Limits) Or(other Limits) Limits {
	return Limits{
		Timeout:     cmp.Or(l.Timeout, other.Timeout),
		Memory:      cmp.Or(l.Memory, other.Memory),
		Output:      cmp.Or(l.Output, other.Output),
		Log:         cmp.Or(l.Log, other.Log),
		Concurrency: cmp.Or(l.Concurrency, other.Concurrency),
	}
}

// Check refuses a limit that is out of range.
func (l Limits) Check() error {
	return cmp.Or(
		within("timeout", l.Timeout, Duration(time.Millisecond), Duration(24*time.Hour)),
		within("memory", l.Memory, 1<<20, 4<<30),
		within("output", l.Output, 1<<10, 1<<30),
		within("log", l.Log, 1<<10, 1<<30),
		within("concurrency", l.Concurrency, 1, 1024),
	)
}

func within[T Duration | Size | int](key string, value, least, most T) error {
	if value == 0 || value >= least && value <= most {
		return nil
	}
	return yamlfile.At(fmt.Errorf("%v is not between %v and %v", value, least, most), "%s", key)
}

// A Size is a number of bytes. As with memory everywhere, its units are powers of 1024 however
// they are spelt: 256MiB, 256Mi, 256 MB and 256m are the same.
type Size int64

const sizeUnits = "KMGT"

// String returns the size in the largest unit that divides it.
func (s Size) String() string {
	unit := "B"
	for i := 0; i < len(sizeUnits) && s != 0 && s%1024 == 0; i++ {
		s, unit = s/1024, sizeUnits[i:i+1]+"iB"
	}
	return strconv.FormatInt(int64(s), 10) + unit
}

// MarshalText implements [encoding.TextMarshaler].
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	upper := strings.ToUpper(strings.Join(strings.Fields(string(text)), ""))
	number := strings.TrimRight(upper, sizeUnits+"IB")
	n, err := strconv.ParseFloat(number, 64)
	known := false
	for power, letter := range []string{"", "K", "M", "G", "T"} {
		if unit := upper[len(number):]; unit == letter || unit == letter+"B" || power > 0 && (unit == letter+"I" || unit == letter+"IB") {
			n, known = math.Ldexp(n, 10*power), true
		}
	}
	if err != nil || !known || !(n >= 0 && n < 1<<53) {
		return fmt.Errorf("%.40q is not a size such as 256MiB", text)
	}
	*s = Size(n)
	return nil
}

// A Duration is written with a unit, as in 500ms, 30s, 2 min, 1h30m or 7d.
type Duration time.Duration

// String returns the duration without its zero parts.
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = text[:len(text)-2]
	}
	if strings.HasSuffix(text, "h0m") {
		text = text[:len(text)-2]
	}
	return text
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	short := strings.ToLower(strings.Join(strings.Fields(string(text)), ""))
	if strings.ContainsAny(short, "eiyo") {
		short = strings.NewReplacer("seconds", "s", "second", "s", "secs", "s", "sec", "s", "minutes", "m", "minute", "m",
			"mins", "m", "min", "m", "hours", "h", "hour", "h", "days", "d", "day", "d").Replace(short)
	}
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(short, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		short, scale = days+"h", 24
	}
	parsed, err := time.ParseDuration(short)
	if err != nil || parsed < 0 || parsed > math.MaxInt64/scale {
		return fmt.Errorf("%.40q is not a time with a unit, such as 30s or 5m", text)
	}
	*d = Duration(parsed * scale)
	return nil
}

package hosts

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxName  = 253
	maxLabel = 63
	// maxInput leaves room for a name of maxName characters written in Unicode.
	maxInput = 1024
)

// Canonical returns the single spelling of a host that is used both to check it and to dial it: a lower-case ASCII
// name without a trailing dot, or an address without brackets. IPv4 mapped into IPv6 becomes IPv4. Spellings that
// resolvers disagree on are refused, such as 127.1, 0x7f000001 and IPv6 zones.
func Canonical(host string) (string, error) {
	if len(host) > maxInput {
		return "", fmt.Errorf("a host name has at most %d characters", maxName)
	}
	if strings.ContainsAny(host, ":[") {
		return canonicalIPv6(host)
	}
	name := host
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		var err error
		if name, err = idna.Lookup.ToASCII(name); err != nil || !utf8.ValidString(host) {
			return "", fmt.Errorf("%q is not a valid international host name", host)
		}
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if err := checkName(name); err != nil {
		return "", fmt.Errorf("%q is not a host name: %w", host, err)
	}
	return name, nil
}

func canonicalIPv6(host string) (string, error) {
	text := host
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	addr, err := netip.ParseAddr(text)
	if err != nil || !addr.Is6() || addr.Zone() != "" {
		return "", fmt.Errorf("%q is neither a host name nor an IPv6 address without a zone", host)
	}
	return addr.Unmap().String(), nil
}

func checkName(name string) error {
	if len(name) > maxName {
		return fmt.Errorf("it has more than %d characters", maxName)
	}
	var last string
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(last) > maxLabel {
			return fmt.Errorf("each part needs 1 to %d characters", maxLabel)
		}
		for _, c := range last {
			if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-' && c != '_' {
				return fmt.Errorf("it contains %q", c)
			}
		}
	}
	if numeric(last) {
		if _, err := netip.ParseAddr(name); err != nil {
			return errors.New("an IPv4 address is four decimal numbers without leading zeros")
		}
	}
	return nil
}

// numeric reports whether C's resolver would read the label as a number.
func numeric(label string) bool {
	if hex, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

// Target returns the canonical host and the port that an http or https URL leads to.
func Target(u *url.URL) (host string, port int, err error) {
	switch u.Scheme {
	case "http":
		port = 80
	case "https":
		port = 443
	default:
		return "", 0, errors.New("a URL must begin with http:// or https://")
	}
	host, given, err := Split(strings.TrimSuffix(u.Host, ":"))
	if given != 0 {
		port = given
	}
	return host, port, err
}

// Split returns the canonical host of "host" or "host:port", and the port or 0.
func Split(hostport string) (host string, port int, err error) {
	if host, port, err = cutPort(hostport); err != nil {
		return "", 0, err
	}
	host, err = Canonical(host)
	return host, port, err
}

func cutPort(s string) (host string, port int, err error) {
	i := strings.LastIndexByte(s, ':')
	if i < 0 || strings.Contains(s[:i], ":") && s[i-1] != ']' {
		return s, 0, nil
	}
	n, err := strconv.ParseUint(s[i+1:], 10, 16)
	if err != nil || n == 0 {
		return "", 0, fmt.Errorf("the port %.20q is not a number from 1 to 65535", s[i+1:])
	}
	return s[:i], int(n), nil
}

// Localhost reports whether a canonical name is reserved for the loopback interface.
func Localhost(host string) bool {
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// Loopback reports whether a canonical host is a name or an address of the loopback interface.
func Loopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || Localhost(host)
}

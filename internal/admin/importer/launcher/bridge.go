package launcher

import (
	"errors"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/hint"
)

// bridges are the programs that only connect a client's stdio to a URL. Each has the flags that change nothing for halter.
var bridges = map[string][]string{
	"mcp-remote":   {"--transport", "--allow-http", "--debug", "--silent", "--enable-proxy"},
	"supergateway": {"--sse", "--streamableHttp", "--logLevel", "--outputTransport"},
	"mcp-proxy":    {"--transport", "--debug"},
}

var webURL = lazyregexp.New(`^(?i)https?://`)

// bridge reads the arguments of a bridge.
func (c *Command) bridge(program string, args []string) error {
	var address string
	for i := 0; i < len(args); i++ {
		name, value, hasValue := strings.Cut(args[i], "=")
		next := func() string {
			if !hasValue && i+1 < len(args) {
				i++
				return args[i]
			}
			hasValue = false
			return value
		}
		switch {
		case webURL.MatchString(args[i]) && address == "":
			address = args[i]
		case !strings.HasPrefix(name, "-"): // the value of a flag, or the port of a login's callback
		case name == "--header":
			c.Headers = append(c.Headers, next())
		case name == "--headers" || name == "-H":
			c.Headers = append(c.Headers, next()+":"+next())
		case name == "--oauth2Bearer":
			c.Headers = append(c.Headers, "Authorization:Bearer "+next())
		case name == "--static-oauth-client-info":
			c.OAuthClient = next()
		case name == "--ignore-tool":
			c.Hide = append(c.Hide, next())
		case slices.Contains(bridges[program], name):
			if webURL.MatchString(value) {
				address = value
			}
		default:
			c.note("the bridge's flag %s is left out", shown(name))
			if i+1 < len(args) && webURL.MatchString(args[i+1]) && slices.ContainsFunc(args[i+2:], webURL.MatchString) {
				i++ // This URL is the flag's value, as in --resource URL.
			}
		}
	}
	if address == "" {
		return hint.With(errors.New("it starts the bridge "+program+" without a URL"), "name the server itself in the file")
	}
	c.Source, c.Bin, c.Args = "remote:"+address, "", nil
	return nil
}

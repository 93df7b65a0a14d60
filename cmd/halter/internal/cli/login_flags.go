package cli

import (
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/oauth"
)

// loginFlags are the flags that login and add share.
type loginFlags struct {
	logins.Options
	noBrowser, device, service bool
	// used is set once a login has begun.
	used bool
}

func (f *loginFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.noBrowser, "no-browser", false, "print the login's address, and read the address that it leads to from stdin")
	flags.BoolVar(&f.device, "device", false, "log in by entering a code on another device")
	flags.StringVar(&f.Callback, "callback", "", "await the browser at this `PORT` or loopback URL; 0 is any free port (default "+defaultCallback+")")
	flags.StringArrayVar(&f.Scopes, "scope", nil, "ask for this `SCOPE`, in place of those that the server suggests")
	flags.StringVar(&f.ClientID, "client-id", "", "log in through the client with this `ID`, which you have registered")
	flags.StringVar(&f.ClientSecret, "client-secret", "", "the client's secret is in halter's secret of this `NAME`")
	flags.StringVar(&f.ClientKey, "client-key", "", "the client's private key is in halter's secret of this `NAME`")
	flags.StringVar(&f.ClientMetadata, "client-metadata", "", "log in through the client that the document at this `URL` describes")
	flags.BoolVar(&f.service, "client-credentials", false, "log in as the client itself, with no person")
	flags.StringVar(&f.Assertion, "assertion", "", "log in with the JWT in halter's secret of this `NAME`, with no person")
	flags.StringVar(&f.Provider, "idp", "", "the assertion is an ID token, which the identity provider at this `URL` exchanges")
	flags.StringVar(&f.ProviderClientID, "idp-client-id", "", "the `ID` of the client that the ID token was issued to")
	exclusive(cmd, "no-browser", "device", "client-credentials", "assertion")
	exclusive(cmd, "client-secret", "client-key")
	exclusive(cmd, "client-id", "client-metadata")
}

func (f *loginFlags) given() bool {
	return f.device || f.service || !reflect.ValueOf(f.Options).IsZero()
}

// check checks the flags, and completes the options from them.
func (f *loginFlags) check() error {
	for _, name := range []string{f.ClientSecret, f.ClientKey, f.Assertion} {
		// The text is not repeated, since it may be the secret itself.
		if len(name) > 64 || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
			return hint.With(misuse("--client-secret, --client-key and --assertion take the name of a secret in capitals, and not its value"),
				"store the value first: halter secret set NAME --host HOST")
		}
	}
	f.Scopes = strings.Fields(strings.Join(f.Scopes, " "))
	if len(f.Scopes) == 0 {
		f.Scopes = nil
	}
	document, err := url.Parse(f.ClientMetadata)
	switch {
	case slices.ContainsFunc(f.Scopes, func(scope string) bool { return oauth.Scopes([]string{scope}) == nil }):
		return misuse("a scope has up to 512 ASCII characters, with no quote or backslash")
	case len(f.ClientID) > 2048 || len(f.ClientMetadata) > 2048:
		return misuse("a client's id has up to 2048 characters")
	case f.ClientMetadata != "" && (err != nil || document.Scheme != "https" || strings.Trim(document.Path, "/") == ""):
		return misuse("--client-metadata takes an https URL with a path")
	case f.ClientID == "" && (f.ClientSecret != "" || f.ClientKey != "" && f.ClientMetadata == ""):
		return misuse("--client-secret and --client-key need --client-id")
	case f.Provider != "" && f.Assertion == "" || f.ProviderClientID != "" && f.Provider == "":
		return misuse("--idp needs --assertion, and --idp-client-id needs --idp")
	case f.device:
		f.Grant = oauth.DeviceGrant
	case f.service:
		f.Grant = oauth.CredentialsGrant
	case f.Assertion != "":
		f.Grant = oauth.AssertionGrant
	}
	_, err = parseCallback(f.Callback)
	return err
}

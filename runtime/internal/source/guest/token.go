package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/oauth"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/wasm"
)

const maxCredentials = 16 << 10

// credentials are the input of hyper-mcp's get_access_token.
type credentials struct {
	AuthType       string            `json:"auth_type"`
	ClientID       string            `json:"client_id"`
	ClientSecret   string            `json:"client_secret"`
	DeviceEndpoint string            `json:"device_authorization_url"`
	DeviceSeconds  uint32            `json:"device_auth_timeout_secs"`
	Extra          map[string]string `json:"extra_params"`
	Scopes         []string          `json:"scopes"`
	TokenEndpoint  string            `json:"token_endpoint_url"`
}

func (c credentials) login() oauth.Login {
	l := oauth.Login{
		Endpoints: oauth.Endpoints{Token: c.TokenEndpoint, Device: c.DeviceEndpoint}, Grant: oauth.CredentialsGrant,
		Client: oauth.Client{ID: c.ClientID, Secret: c.ClientSecret, Method: oauth.AuthBasic}, Scopes: c.Scopes, Extra: c.Extra,
	}
	if c.DeviceEndpoint != "" {
		l.Grant = oauth.DeviceGrant
	}
	if c.ClientSecret == "" {
		l.Client.Method = oauth.AuthNone
	} else if c.AuthType == "requestBody" {
		l.Client.Method = oauth.AuthPost
	}
	return l
}

// accessToken answers hyper-mcp's get_access_token with a placeholder. A failure is null, as it is there, and its cause
// is added to the call's result.
func (h *host) accessToken(ctx context.Context, input []byte) ([]byte, error) {
	var c credentials
	if len(input) > maxCredentials || json.Unmarshal(input, &c) != nil || c.TokenEndpoint == "" {
		return nil, fmt.Errorf("it called get_access_token with something other than up to %d KiB of credentials with a token_endpoint_url", maxCredentials>>10)
	}
	account, err := h.Access.Login(ctx, c.login())
	var token oauth.Token
	if err == nil {
		token, err = account.Token(h.span.Into(ctx))
	}
	if errors.Is(err, logins.ErrNeeded) && c.DeviceEndpoint != "" {
		token, err = h.logIn(ctx, account, time.Duration(cmp.Or(c.DeviceSeconds, 180))*time.Second, err)
	}
	if err != nil {
		if errors.Is(err, logins.ErrNeeded) {
			err = callerr.Denied(err)
			h.Access.NoteDenial(err)
		}
		h.silentDenial, h.alwaysReport = err, true
		return []byte("null"), nil
	}
	answer := map[string]any{"access_token": account.Placeholder(), "expires_at": nil, "scopes": token.Scopes}
	if !token.Expires.IsZero() { // This is how Rust's serde writes a time.
		answer["expires_at"] = map[string]int64{"secs_since_epoch": token.Expires.Unix(), "nanos_since_epoch": 0}
	}
	return rawjson.Redact(h.Client.Scrubber, rawjson.Of(answer)), nil
}

// logIn asks the person, through the client, to enter a code. It returns needed if nobody agrees to do so.
func (h *host) logIn(ctx context.Context, account *logins.Account, patience time.Duration, needed error) (none oauth.Token, _ error) {
	defer wasm.Pause(ctx)()
	ctx, cancel := context.WithTimeoutCause(ctx, min(patience, logins.Patience), needed)
	defer cancel()
	attempt, err := account.Begin(ctx, logins.Options{}, nil)
	if err != nil {
		return none, err
	}
	var reply json.RawMessage
	for _, question := range []map[string]any{
		{"mode": "url", "elicitationId": attempt.Code, "url": attempt.Page, "message": "To log in, open this page and enter the code " + attempt.Code},
		{"mode": "form", "requestedSchema": map[string]any{"type": "object", "properties": struct{}{}},
			"message": "To log in, open " + attempt.Page + " and enter the code " + attempt.Code},
	} {
		if reply, err = h.Client.Forward(ctx, relay.Question{Method: relay.Elicit, Params: rawjson.Of(question)}); !errors.Is(err, errors.ErrUnsupported) {
			break
		}
	}
	if answer, _ := rawjson.Parse(reply); err != nil || answer.Text("action") != "accept" {
		return none, needed
	} else if err := account.Finish(ctx, attempt.Ticket, nil); err != nil {
		return none, hint.Default(err, "%s", hint.Of(needed))
	}
	return account.Token(ctx)
}

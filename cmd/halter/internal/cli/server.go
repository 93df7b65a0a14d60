package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/config"
	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/printable"
	"github.com/halter/halter/internal/securehttp"
)

// A server is another halter's REST API, as the user of HALTER_TOKEN.
type server struct {
	api    *url.URL
	client *http.Client
}

func serverFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().String("server", "", "work on the halter at this `URL`, as the user of HALTER_TOKEN")
}

// server returns the one that --server names, or nil without that flag.
func (a *app) server(cmd *cobra.Command) (*server, error) {
	flag := cmd.Flag("server")
	if !flag.Changed {
		return nil, nil
	}
	base, err := securehttp.ParseURL(flag.Value.String())
	if err != nil {
		return nil, misuse("--server: %w", err)
	}
	if bearer() == "" {
		return nil, hint.With(errors.New("--server needs a token in HALTER_TOKEN"), "on the server, run: halter token create USER")
	} else if strings.ContainsFunc(bearer(), func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, hint.With(errors.New("HALTER_TOKEN holds more than a token"), "set it to the token alone, without the word Bearer")
	}
	home, err := config.Locate("", a.config)
	if err != nil {
		return nil, err
	}
	state, err := home.Load()
	if err != nil {
		return nil, err
	}
	roots, err := home.Authorities(state.Config)
	if err != nil {
		return nil, err
	}
	// The URL that `halter serve` prints will do.
	base.Path, base.RawPath = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"), "/mcp"), ""
	return &server{base.JoinPath("api/v1"), securehttp.Client(roots)}, nil
}

// send makes a request without a body, and decodes the answer.
func (s *server) send(ctx context.Context, method, path string, answer any) error {
	const largest = 256 << 20
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.api.JoinPath(path).String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+bearer())
	response, err := s.client.Do(request)
	if err != nil {
		next := "check the URL, and that `halter serve --http` runs there"
		if errors.As(err, new(*tls.CertificateVerificationError)) {
			next = "if you trust its authority, add that to ca_files in halter.yaml"
		}
		return hint.With(fmt.Errorf("cannot reach %s: %w", s.api.Host, errors.Unwrap(err)), "%s", next)
	}
	defer response.Body.Close()
	body := json.NewDecoder(io.LimitReader(response.Body, largest))
	var refusal struct{ Message, Hint string }
	switch {
	case response.StatusCode/100 == 3:
		return hint.With(fmt.Errorf("%s redirects to %.200q, and the token does not follow", s.api.Host, response.Header.Get("Location")), "give --server the address at which halter itself answers")
	case response.StatusCode == http.StatusOK && body.Decode(answer) == nil:
		return nil
	case response.StatusCode != http.StatusOK && body.Decode(&refusal) == nil && refusal.Message != "":
		return hint.With(errors.New(printable.Line(refusal.Message)), "%s", printable.Line(refusal.Hint))
	}
	return hint.With(fmt.Errorf("the answer of %s is not halter's (status %d)", s.api.Host, response.StatusCode), "check the URL, and that `halter serve --http` runs there")
}

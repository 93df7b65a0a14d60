package search

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/internal/network/securehttp"
)

const (
	pageSize, maxPages = 100, 3 // for each word
	maxPage            = 8 << 20
	// shortestWord is the shortest search that the MCP Registry accepts.
	shortestWord = 3
)

// An api is a service with the MCP Registry's API.
type api struct {
	client  *http.Client
	servers string // the address of its list
	header  http.Header
}

type page struct {
	Servers *[]struct {
		Server any
		Meta   struct {
			Official struct{ Status string } `json:"io.modelcontextprotocol.registry/official"`
		} `json:"_meta"`
	}
	Metadata struct{ NextCursor string }
}

// searchAPI asks for each word by itself, since the API looks for one piece of text in the servers' names.
func searchAPI(ctx context.Context, home config.Home, c *config.Config, entry config.Catalog, q query) (found []Result, err error) {
	words := slices.DeleteFunc(slices.Clone(q), func(word string) bool { return utf8.RuneCountInString(word) < shortestWord })
	if len(words) == 0 {
		return nil, fmt.Errorf("it needs a word of at least %d characters", shortestWord)
	}
	authorities, err := home.Authorities(c)
	if err != nil {
		return nil, err
	}
	base := strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(entry.URL, "/"), "/servers"), "/v0.1")
	a := api{securehttp.Client(authorities), base + "/v0.1/servers", http.Header{"Accept": {"application/json"}}}
	if entry.Secret != "" {
		token, err := tokenFor(ctx, home, c, entry)
		if err != nil {
			return nil, err
		} else if entry.Header == "" {
			token = "Bearer " + token
		}
		a.header.Set(cmp.Or(entry.Header, "Authorization"), token)
	}
	var tooMany error
	for _, word := range words {
		cursor := ""
		for range maxPages {
			p, err := a.page(ctx, word, cursor)
			if err != nil {
				return found, err
			}
			found = append(found, p.results()...)
			if cursor = p.Metadata.NextCursor; cursor == "" {
				break
			}
		}
		if cursor != "" {
			tooMany = hint.With(fmt.Errorf("more than %d pages of servers match %q", maxPages, word), "use a rarer word")
		}
	}
	return found, tooMany
}

// tokenFor returns a catalog's secret, which must be bound to the catalog's host.
func tokenFor(ctx context.Context, home config.Home, c *config.Config, entry config.Catalog) (string, error) {
	host, err := hosts.ForURL(entry.URL)
	if err != nil {
		return "", err
	}
	db := store.Open(home, c)
	defer db.Close()
	vault, needed := secrets.Open(home, db, c.Secrets), []string{host.String()}
	secret, err := vault.Find(ctx, c.Secrets, entry.Secret)
	if err != nil {
		return "", err
	} else if secret == nil || !hosts.Cover(secret.Hosts, needed...) {
		return "", hint.With(fmt.Errorf("the secret %s is not set for %s", entry.Secret, host), "%s", vault.SetCommand(ctx, c, entry.Secret, needed))
	}
	return secret.Token(ctx)
}

// page returns one page of the servers whose names hold a word. Its errors repeat nothing of the reply.
func (a api) page(ctx context.Context, word, cursor string) (*page, error) {
	query := url.Values{"search": {word}, "version": {"latest"}, "limit": {fmt.Sprint(pageSize)}}
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.servers+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = a.header
	reply, err := a.client.Do(request)
	if ctx.Err() != nil && err != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, hint.With(fmt.Errorf("%.300s", printable.Line(errors.Unwrap(err).Error())), "check the network, and the catalog's url")
	}
	defer reply.Body.Close()
	if status := fmt.Errorf("it answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode)); reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden {
		return nil, hint.With(status, "give the catalog a valid token, with its key secret")
	} else if reply.StatusCode != http.StatusOK {
		return nil, hint.With(status, "check the catalog's url, or try again later")
	}
	data, err := io.ReadAll(io.LimitReader(reply.Body, maxPage+1))
	if err != nil {
		return nil, cmp.Or(ctx.Err(), errors.New("its reply was cut off"))
	} else if len(data) > maxPage {
		return nil, fmt.Errorf("a page is larger than the limit of %d MiB", maxPage>>20)
	}
	var p page
	if json.Unmarshal(data, &p) != nil || p.Servers == nil {
		return nil, hint.With(errors.New("its reply is not a list of servers"), "check that the catalog's url has the MCP Registry's API")
	}
	return &p, nil
}

func (p *page) results() (found []Result) {
	for _, entry := range (*p.Servers)[:min(pageSize, len(*p.Servers))] {
		fields, _ := entry.Server.(map[string]any)
		if r, ok := resultFor(entry.Server); ok && entry.Meta.Official.Status != "deleted" {
			name, _ := fields["name"].(string)
			description, _ := fields["description"].(string)
			if entry.Meta.Official.Status == "deprecated" {
				name += ", deprecated"
			}
			// The registry has checked that the publisher owns the first part of the name, so that is worth showing.
			r.Description = fmt.Sprintf("[%.100s] %s", name, description)
			found = append(found, r)
		}
	}
	return found
}

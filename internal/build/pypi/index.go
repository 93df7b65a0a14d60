package pypi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"golang.org/x/net/html"

	"github.com/halter/halter/internal/message/hint"
)

const (
	maxPage  = 128 << 20
	maxFile  = 1 << 30
	jsonPage = "application/vnd.pypi.simple.v1+json"
)

// errNotFound means that the index answered, and does not have what was asked for.
var errNotFound = errors.New("not found")

// A file is a wheel or a source distribution, as the JSON form of an index's page lists it.
type file struct {
	Name           string            `json:"filename"`
	URL            string            `json:"url"`
	Hashes         map[string]string `json:"hashes"`
	RequiresPython string            `json:"requires-python,omitempty"`
	// Yanked is true, or the reason, if the file was withdrawn.
	Yanked   any    `json:"yanked,omitempty"`
	Uploaded string `json:"upload-time,omitempty"`
}

// uploaded returns zero if the index does not tell the time.
func (f file) uploaded() time.Time {
	t, _ := time.Parse(time.RFC3339, f.Uploaded)
	return t
}

// A page lists the files of one package. Their URLs are absolute.
type page struct {
	host  string
	files []file
}

// page returns a package's page from the first index that has one. Later indexes do not count, so that nobody can
// replace a private package by publishing a higher version elsewhere.
func (c *Client) page(ctx context.Context, name string) (*page, error) {
	if known, ok := c.pages.Load(name); ok {
		return known.(*page), nil
	}
	var hosts []string
	for _, index := range c.indexes {
		address := index.JoinPath(name + "/")
		address.User, hosts = nil, append(hosts, index.Host)
		files, err := c.readPage(ctx, address.String())
		if errors.Is(err, errNotFound) || err == nil && len(files) == 0 {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot look up %s: %w", name, err)
		}
		p := &page{index.Host, files}
		c.pages.Store(name, p)
		return p, nil
	}
	return nil, hint.With(fmt.Errorf("the Python package %s was %w at %s", name, errNotFound, strings.Join(hosts, " or ")),
		"check its name; a private package also needs its index and login in pip's or uv's settings")
}

func (c *Client) readPage(ctx context.Context, address string) ([]file, error) {
	response, err := c.get(ctx, address, jsonPage+", text/html;q=0.1", maxPage)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, explain(response.Request.URL.Host, err)
	}
	return parsePage(response.Request.URL, strings.Contains(response.Header.Get("Content-Type"), "json"), body)
}

func parsePage(base *url.URL, isJSON bool, body []byte) (files []file, err error) {
	var listed struct{ Files []file }
	if !isJSON {
		listed.Files = linksIn(body)
	} else if err := json.Unmarshal(body, &listed); err != nil {
		return nil, hint.With(fmt.Errorf("the answer of %s is not a page of a package index: %w", base.Host, err), "check the index's address, which usually ends in /simple")
	}
	for _, f := range listed.Files {
		address, err := base.Parse(f.URL)
		if err != nil || address.Scheme != "https" && address.Scheme != "http" {
			continue
		}
		f.Name = path.Base(cmp.Or(f.Name, address.Path))
		if f.Hashes == nil {
			f.Hashes = map[string]string{}
		}
		if algorithm, sum, ok := strings.Cut(address.Fragment, "="); ok && len(f.Hashes) == 0 {
			f.Hashes[algorithm] = sum
		}
		if address.Host == base.Host { // An index may not know of the TLS that is in front of it.
			address.Scheme = base.Scheme
		}
		address.User, address.Fragment = nil, ""
		f.URL = address.String()
		files = append(files, f)
	}
	return files, nil
}

// linksIn returns the files of the HTML form of a page.
func linksIn(body []byte) (files []file) {
	for tokens := html.NewTokenizer(bytes.NewReader(body)); tokens.Next() != html.ErrorToken; {
		var f file
		token := tokens.Token()
		for _, attribute := range token.Attr {
			switch attribute.Key {
			case "href":
				f.URL = attribute.Val
			case "data-requires-python":
				f.RequiresPython = attribute.Val
			case "data-yanked":
				f.Yanked = true
			case "data-upload-time":
				f.Uploaded = attribute.Val
			}
		}
		if token.Data == "a" && f.URL != "" {
			files = append(files, f)
		}
	}
	return files
}

// get returns a good response, whose body fails past limit. It tries up to three times.
func (c *Client) get(ctx context.Context, address, accept string, limit int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Accept", accept); accept == "*/*" {
		request.Header.Set("Accept-Encoding", "identity") // The hash is that of the compressed file.
	}
	for attempt := 1; ; attempt++ {
		response, err := c.http.Do(request)
		again := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil {
			err = explain(request.URL.Host, err)
		} else if err = refusal(response, limit); err == nil {
			response.Body = http.MaxBytesReader(nil, response.Body, limit)
			return response, nil
		} else {
			again = response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError
			response.Body.Close()
		}
		if !again || attempt == 3 {
			return nil, err
		}
		select {
		case <-time.After(time.Duration(attempt) * 300 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// refusal returns the error that a response's status or size stands for, if any.
func refusal(response *http.Response, limit int64) error {
	status, host := response.StatusCode, response.Request.URL.Host
	err := fmt.Errorf("%s answered %d %s", host, status, http.StatusText(status))
	switch {
	case status == http.StatusOK && response.ContentLength > limit:
		return explain(host, &http.MaxBytesError{Limit: limit})
	case status == http.StatusOK:
		return nil
	case status == http.StatusNotFound:
		return fmt.Errorf("%w at %s", errNotFound, host)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return hint.With(err, "if the index needs a login, put a valid one in its URL in pip's or uv's settings, or in your .netrc")
	}
	return hint.With(err, "try again later, or check the index in pip's or uv's settings")
}

// explain words the failure of a request. It leaves out the address, since that of a redirect may hold a token.
func explain(host string, err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return hint.With(fmt.Errorf("the download is larger than the limit of %d MiB", tooLarge.Limit>>20), "choose another package or version")
	}
	err = fmt.Errorf("cannot read from %s: %w", host, err)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return hint.With(err, "if your index or proxy has its own certificate authority, name its file in pip's setting cert")
	}
	return hint.Default(err, "check your network, and the index and proxy in pip's or uv's settings")
}

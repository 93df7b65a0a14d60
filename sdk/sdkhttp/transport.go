// Package sdkhttp lets code that is written for net/http run in a plugin:
//
//	client := &http.Client{Transport: sdkhttp.Transport{}}
//
// net/http adds megabytes to a module and seconds to its installation, so prefer [sdk.Fetch]
// unless a library needs a client.
package sdkhttp

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/halter/halter/sdk"
)

// Transport sends requests through the host. Bodies are held whole in memory, and the host follows
// redirects, so a client's CheckRedirect and Jar do not see them.
type Transport struct{}

// RoundTrip implements [http.RoundTripper].
func (Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	request := sdk.Request{Method: r.Method, URL: r.URL.String(), Header: map[string]string{}}
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if request.Body, err = io.ReadAll(r.Body); err != nil {
			return nil, fmt.Errorf("reading the request's body: %w", err)
		}
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	for name, values := range r.Header {
		separator := ", "
		if strings.EqualFold(name, "Cookie") {
			separator = "; "
		}
		request.Header[name] = strings.Join(values, separator)
	}
	reply, err := sdk.Fetch(request)
	if err != nil {
		return nil, err
	}
	response := &http.Response{
		Status: fmt.Sprintf("%d %s", reply.Status, http.StatusText(reply.Status)), StatusCode: reply.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: make(http.Header, len(reply.Header)), Request: r,
		Body: io.NopCloser(bytes.NewReader(reply.Body)), ContentLength: int64(len(reply.Body)),
	}
	for name, value := range reply.Header {
		response.Header.Set(name, value)
	}
	return response, nil
}

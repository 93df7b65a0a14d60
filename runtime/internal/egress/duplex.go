package egress

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

// An upload is a request's body that knows whether it has been read to its end.
type upload struct {
	io.ReadCloser
	ended atomic.Bool
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		u.ended.Store(true)
	}
	return n, err
}

// duplex returns what a proxy must call before it passes on the reply to r. Otherwise net/http
// closes the request's body at the reply's first byte, and a transport that is still reading it,
// if only to find its end, hangs up in the middle of the reply.
func duplex(w http.ResponseWriter, r *http.Request) func(*http.Response) error {
	if r.ContentLength == 0 {
		return nil
	}
	body := &upload{ReadCloser: r.Body}
	r.Body = body
	return func(reply *http.Response) error {
		if !body.ended.Load() {
			// net/http cannot read another request after a body that outlasts its handler.
			reply.Header.Set("Connection", "close")
		}
		return http.NewResponseController(w).EnableFullDuplex()
	}
}

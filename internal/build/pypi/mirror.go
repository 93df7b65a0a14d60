package pypi

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// A mirror is the only address that an install's sandbox can reach. It passes on the pages of the user's indexes and
// the files that those list, so the sandbox needs no login and no route to the hosts that hold the files.
type mirror struct {
	client *Client
	// before hides the files that were uploaded later, unless it is zero.
	before time.Time
	// locked holds the SHA-256 of the only file to show of a package, by the package's name.
	locked map[string]string
	// fail ends the install. If pip saw a failure, it would take that for a missing package and try other versions.
	fail func(error)
}

// serve starts the mirror on loopback, and returns the address of its index. The address has a random part, because
// other users of this machine can connect to it too.
func (m *mirror) serve(ctx context.Context) (index *url.URL, stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	index = &url.URL{Scheme: "http", Host: listener.Addr().String(), Path: "/" + rand.Text() + "/"}
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+index.Path+"{name}/{$}", m.handler(m.writePage))
	routes.HandleFunc("GET "+index.Path+"{name}/{file}", m.handler(m.writeFile))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return index, func() { _ = server.Close() }, nil
}

// handler passes write the files that may be shown of the package that a request names.
func (m *mirror) handler(write func(http.ResponseWriter, *http.Request, []file) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		if spec, err := ParseSpec(name); err != nil || spec.Name != name {
			http.NotFound(w, r)
			return
		}
		p, err := m.client.page(r.Context(), name)
		if errors.Is(err, errNotFound) {
			http.NotFound(w, r)
			return
		} else if err == nil {
			err = write(w, r, m.shown(name, p.files))
		}
		if err != nil && r.Context().Err() == nil {
			m.fail(err)
			panic(http.ErrAbortHandler) // so that half of a file does not look whole
		}
	}
}

func (m *mirror) shown(name string, files []file) []file {
	if j := slices.IndexFunc(files, func(f file) bool { return m.locked[name] != "" && f.Hashes["sha256"] == m.locked[name] }); j >= 0 {
		return files[j : j+1]
	}
	return slices.DeleteFunc(slices.Clone(files), func(f file) bool { return !m.before.IsZero() && f.uploaded().After(m.before) })
}

func (m *mirror) writePage(w http.ResponseWriter, r *http.Request, files []file) error {
	listed := make([]file, len(files))
	for j, f := range files {
		f.URL, f.Uploaded = "./"+url.PathEscape(f.Name), ""
		listed[j] = f
	}
	w.Header().Set("Content-Type", jsonPage)
	return json.NewEncoder(w).Encode(map[string]any{"meta": map[string]string{"api-version": "1.0"}, "name": r.PathValue("name"), "files": listed})
}

func (m *mirror) writeFile(w http.ResponseWriter, r *http.Request, files []file) error {
	j := slices.IndexFunc(files, func(f file) bool { return f.Name == r.PathValue("file") })
	if j < 0 {
		http.NotFound(w, r)
		return nil
	}
	return m.client.download(r.Context(), files[j], w)
}

func (c *Client) download(ctx context.Context, f file, to io.Writer) error {
	response, err := c.get(ctx, f.URL, "*/*", maxFile)
	if err == nil {
		defer response.Body.Close()
		if _, err = io.Copy(to, response.Body); err != nil {
			err = explain(response.Request.URL.Host, err)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot download %.200q: %w", f.Name, err)
	}
	return nil
}

package registry

import (
	"net/http"

	"github.com/halter/halter/registry/internal/server"
)

// Handler returns an OCI registry that keeps its content in dir and serves referrers.
//
// It has no log-in, so listen on loopback only; every user of the machine can then read and write it.
// It refuses a Host that is not loopback, and requests that a browser makes for another site. A blob
// may have 32 GiB and a manifest 4 MiB. Blobs are never removed.
func Handler(dir string) (http.Handler, error) { return server.New(dir) }

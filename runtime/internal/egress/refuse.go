package egress

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"syscall"

	"github.com/halter/halter/internal/network/hosts"
)

// noServerInside is the reason for denying a sandbox a port of the loopback interface.
const noServerInside = "no server in the sandbox listens there, and that port of the user's machine is not granted"

// loopbackTarget returns the target of a proxy request, and reports whether [Grant.Refused] applies to it.
func (g *Grant) loopbackTarget(r *http.Request) (to target, applies bool) {
	var err error
	if r.Method == http.MethodConnect {
		to.host, to.port, err = hosts.Split(r.RequestURI)
	} else {
		to.host, to.port, err = hosts.Target(r.URL)
	}
	return to, g.Refused != nil && err == nil && to.port != 0 && hosts.Loopback(to.host)
}

// refuseUngranted denies a proxy request for a port of the loopback interface that is not granted by any spelling. It
// then does not return, and the server closes the connection without a reply.
func (g *Grant) refuseUngranted(r *http.Request) {
	to, applies := g.loopbackTarget(r)
	if applies && !slices.Contains(GrantedPorts(g.Hosts, to.host), to.port) {
		end := g.trace(r.Context(), r.Method, &url.URL{Scheme: "http", Host: to.String()})
		end(0, g.report(&Denial{Host: to.host, Port: to.port, Reason: noServerInside, Pattern: hosts.For(to.host, to.port).String()}))
		panic(http.ErrAbortHandler)
	}
}

// refuseClosed does the same for a request that failed because nothing listens at a granted port.
func (g *Grant) refuseClosed(r *http.Request, err error) {
	if to, applies := g.loopbackTarget(r); applies && errors.Is(err, syscall.ECONNREFUSED) {
		g.Refused(fmt.Errorf("could not connect to %s: %w", to, err))
		panic(http.ErrAbortHandler)
	}
}

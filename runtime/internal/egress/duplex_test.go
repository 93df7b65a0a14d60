package egress

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

// dialEcho connects to a proxy before a.test, which begins its reply at once and then repeats the request's body.
func dialEcho(t *testing.T) (net.Conn, *bufio.Reader) {
	t.Helper()
	w := newWorld(t)
	echo := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(rw)
		_ = control.EnableFullDuplex()
		if r.URL.Path == "/early" {
			_ = control.Flush()
		}
		_, _ = io.Copy(rw, r.Body)
	}))
	t.Cleanup(echo.Close)
	w.name("a.test", "11.0.0.1")
	w.servers["11.0.0.1:80"] = echo.Listener.Addr().String()
	conn, err := net.Dial("tcp", serveProxy(t, w.gateway(), granted("a.test")))
	testenv.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	testenv.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn, bufio.NewReader(conn)
}

func TestAReplyMayBeginBeforeItsRequestEnds(t *testing.T) {
	for name, c := range map[string]struct{ first, rest string }{
		"with a length": {"Content-Length: 6\r\n\r\none", "two"},
		"in chunks":     {"Transfer-Encoding: chunked\r\n\r\n3\r\none\r\n", "3\r\ntwo\r\n0\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			conn, replies := dialEcho(t)
			fmt.Fprint(conn, "POST http://a.test/early HTTP/1.1\r\nHost: a.test\r\n"+c.first)
			resp, err := http.ReadResponse(replies, nil)
			testenv.Must(t, err)
			defer resp.Body.Close()
			fmt.Fprint(conn, c.rest)
			if got, err := io.ReadAll(resp.Body); string(got) != "onetwo" || err != nil || !resp.Close {
				t.Errorf("got %q, %v, and the connection closes: %v", got, err, resp.Close)
			}
		})
	}
}

// A denial ends the connection, so that the next request gets the grant that a person has added meanwhile.
func TestAConnectionOutlastsRequestsWithABodyUntilOneIsDenied(t *testing.T) {
	conn, replies := dialEcho(t)
	for _, c := range []struct{ host, want string }{{"a.test", "one"}, {"a.test", "one"}, {"b.test", "may not reach"}} {
		fmt.Fprintf(conn, "POST http://%s/ HTTP/1.1\r\nHost: a.test\r\nContent-Length: 3\r\n\r\none", c.host)
		resp, err := http.ReadResponse(replies, nil)
		testenv.Must(t, err)
		got, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if !strings.Contains(string(got), c.want) || err != nil || resp.Close != (c.host == "b.test") {
			t.Fatalf("%s: got %q, %v, and the connection closes: %v", c.host, got, err, resp.Close)
		}
	}
}

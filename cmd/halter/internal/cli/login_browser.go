package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	goruntime "runtime"
	"strconv"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/oauth"
)

// defaultCallback is a fixed port, because many authorization servers compare the whole redirect with the registered one.
const defaultCallback = "8734"

// logIn takes a person through one login.
func (f *loginFlags) logIn(ctx context.Context, account *logins.Account) error {
	f.used = true
	back := &callback{answers: make(chan answer)}
	defer back.close()
	attempt, err := account.Begin(ctx, f.Options, back.listen)
	if err != nil || attempt.Page == "" {
		return err
	}
	tell("Logging in at %s, for %s.", printable.Line(attempt.Issuer), cmp.Or(strings.Join(attempt.Scopes, " "), "its default scopes"))
	if attempt.Code != "" {
		tell("Open this page on any device, and enter the code %s:\n\n  %s\n", attempt.Code, printable.Line(attempt.Page))
		err = account.Finish(ctx, attempt.Ticket, nil)
	} else {
		err = f.awaitBrowser(ctx, account, attempt, back)
	}
	if err != nil {
		account.Abandon(ctx, attempt.Ticket)
	}
	return err
}

// An answer is the query of an address to which a browser was redirected. Its outcome is sent to done.
type answer struct {
	query url.Values
	done  func(error)
}

func (f *loginFlags) awaitBrowser(ctx context.Context, account *logins.Account, attempt *logins.Attempt, back *callback) error {
	var pasted <-chan typedLine
	if page := printable.Line(attempt.Page); !f.noBrowser && openBrowser(attempt.Page) {
		tell("Go on in your browser. If no page has opened, open this one:\n\n  %s\n", page)
	} else {
		tell("Open this page in a browser:\n\n  %s\n", page)
		if attempt.OffersDevice {
			tell("(To enter a short code instead, press Ctrl-C and add --device.)")
		}
		tell("If the browser is on another machine, it ends on a page that does not load. Paste that page's address here.")
		pasted = nextLine()
	}
	late := time.After(logins.Patience)
	for {
		var got answer
		select {
		case got = <-back.answers:
		case line := <-pasted:
			if takeLine(); line.err != nil { // With no more input, the browser can still come back by itself.
				pasted = nil
			}
			got = pastedAnswer(line.text)
		case <-late:
			return fmt.Errorf("the login was not completed within %.0f minutes", logins.Patience.Minutes())
		case <-ctx.Done():
			return ctx.Err()
		}
		err := account.Finish(ctx, attempt.Ticket, got.query)
		if got.done(err); !errors.Is(err, oauth.ErrOtherLogin) {
			return err
		} else if pasted != nil {
			pasted = nextLine()
		}
	}
}

func pastedAnswer(line string) answer {
	line = strings.Trim(line, " \t\r\n\ufeff\"'<>")
	_, query, _ := strings.Cut(line, "?")
	query, _, _ = strings.Cut(query, "#")
	values, _ := url.ParseQuery(query) // Whatever is wrong with it, the state then does not match.
	return answer{values, func(err error) {
		if errors.Is(err, oauth.ErrOtherLogin) && line != "" {
			tell("That is not the answer to this login. Paste the whole address from the browser's address bar.")
		}
	}}
}

// A callback is the server on loopback that a browser comes back to.
type callback struct {
	server  *http.Server
	answers chan answer
}

func parseCallback(text string) (*url.URL, error) {
	if text = cmp.Or(text, defaultCallback); !strings.Contains(text, "/") {
		text = "http://127.0.0.1:" + text + "/callback"
	}
	u, err := url.Parse(text)
	if err == nil {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	if err != nil || u.Scheme != "http" || u.User != nil || u.RawQuery != "" || u.Fragment != "" ||
		u.Hostname() != "127.0.0.1" && u.Hostname() != "::1" && u.Hostname() != "localhost" {
		return nil, misuse("--callback takes a port, or an http URL with a port on 127.0.0.1, [::1] or localhost")
	}
	return u, nil
}

// listen starts the server, and returns its address.
func (c *callback) listen(setting string) (redirect string, err error) {
	u, err := parseCallback(setting)
	if err != nil {
		return "", err
	}
	// No resolver is asked for localhost, since its answer could be another interface.
	listener, err := net.Listen("tcp", strings.Replace(u.Host, "localhost", "127.0.0.1", 1))
	if err != nil {
		return "", hint.With(fmt.Errorf("cannot await the browser on port %s: %w", u.Port(), errors.Unwrap(err)),
			"end the login or program that uses the port, or choose another with --callback PORT")
	}
	u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	c.server = &http.Server{ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.Path != cmp.Or(u.Path, "/") {
			http.NotFound(w, r)
			return
		}
		c.answer(w, r)
	})}
	go c.server.Serve(listener) //nolint:errcheck // It ends when it is closed.
	return u.String(), nil
}

func (c *callback) answer(w http.ResponseWriter, r *http.Request) {
	outcome := make(chan error, 1)
	select {
	case c.answers <- answer{r.URL.Query(), func(err error) { outcome <- err }}:
	case <-r.Context().Done():
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	switch err := <-outcome; {
	case errors.Is(err, oauth.ErrOtherLogin):
		http.Error(w, "This page belongs to another login. Use the address that halter printed last.", http.StatusBadRequest)
	case err != nil:
		http.Error(w, "halter could not log in. The terminal says why.", http.StatusBadRequest)
	default:
		_, _ = io.WriteString(w, "halter is logged in. You can close this page.\n") // The login stands without the page.
	}
}

// close gives the browser a moment to get its page. A browser may also hold a spare connection, which it never uses.
func (c *callback) close() {
	if c.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	if c.server.Shutdown(ctx) != nil {
		c.server.Close()
	}
}

// openBrowser reports whether it could start a browser on a page. BROWSER names the program, as it does for other tools.
func openBrowser(page string) bool {
	var argv []string
	switch chosen := os.Getenv("BROWSER"); {
	case chosen != "":
		if argv = strings.Fields(strings.ReplaceAll(chosen, "%s", "")); isProgram(chosen) {
			argv = []string{chosen} // Its path may have spaces.
		}
	case os.Getenv("SSH_CONNECTION") != "":
	case goruntime.GOOS == "darwin":
		argv = []string{"open"}
	case goruntime.GOOS == "windows":
		argv = []string{"rundll32", "url.dll,FileProtocolHandler"}
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		argv = []string{"xdg-open"}
	}
	if len(argv) == 0 {
		return false
	}
	browser := exec.Command(argv[0], append(argv[1:], page)...)
	if browser.Start() != nil {
		return false
	}
	go browser.Wait() //nolint:errcheck // The address is printed too.
	return true
}

func isProgram(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

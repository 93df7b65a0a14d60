package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/halter/halter/cmd/halter/internal/startup"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/mcp"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

func (a *app) serve() *cobra.Command {
	var session runtime.SessionOptions
	var web httpFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the tools over MCP",
		Long: `Serve the tools over MCP: to one client on stdio, or with --http to any number at /mcp and
/mcp/WORKSPACE. Over HTTP each request needs a token from "halter token create", and the --workspace
folder is only for the user "local". Changes to the config take effect at once.

On stdio, --workspace mcp:roots serves the first folder that the client says is open.`,
		Example: `  halter serve --workspace ~/src/project
  halter serve --http 8080
  halter serve --http :443 --tls-cert server.crt --tls-key server.key --allow-host mcp.example.com`,
		Args: arguments(0, 0),
	}
	sessionFlags(cmd, &session)
	cmd.Flags().StringVar(&session.Tools, "tools", "", "the `MODE` of the listing: all, or search for two tools that find and call the plugins' tools")
	cmd.Flags().String("metrics", "", "serve Prometheus metrics, with no token, on `ADDR`: HOST:PORT, or a port on loopback")
	httpOnly := web.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := ofFlag("tools", config.CheckToolMode(session.Tools)); err != nil {
			return err
		}
		if session.FolderFromRoots = session.Folder == config.Roots; session.FolderFromRoots {
			session.Folder = ""
		}
		if cmd.Flags().Changed("http") {
			if session.FolderFromRoots {
				return misuse("--workspace %s does not go with --http, where a client may not choose a folder of the server", config.Roots)
			}
			if err := checkWorkspace(session.Folder); err != nil {
				return err
			}
			web.options.Folder, web.options.Sandbox, web.options.Tools = session.Folder, session.Sandbox, session.Tools
			return a.withHarness(func(ctx context.Context, harness *runtime.Harness, _ []string) error {
				repeatScopeInHints(cmd, true)
				defer repeatScopeInHints(cmd, false)
				return web.serve(ctx, harness)
			})(cmd, args)
		}
		httpOnly.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = misuse("--%s goes with --http", flag.Name)
			}
		})
		if err != nil {
			return err
		}
		// Clients hide why a server has exited, so start without the folder, and let the model explain.
		if _, _, err := config.Workspace(session.Folder); session.Folder != "" && errors.Is(err, config.ErrWholeHome) {
			session.Folder, session.Instructions = "", fmt.Sprintf(withoutProject, err)
			tell("warning: %s", session.Instructions)
		}
		return a.withSession(&session, serveStdio)(cmd, args)
	}
	return cmd
}

const withoutProject = "halter was started outside a project: %v. /workspace is a private folder instead, without the user's files. " +
	"To work on a project, the user must start the client in its folder, or run there: halter connect CLIENT --workspace ."

func serveStdio(ctx context.Context, session *runtime.Session, _ []string) error {
	if isTerminal(os.Stdin) {
		tell("note: halter waits for an MCP client on stdin; to set one up, run: halter connect CLIENT")
	}
	// Catch SIGPIPE, or a client that has gone would end the process before the audit trail is written.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go startup.ReleaseCode()
	return mcp.ServeStdio(ctx, session, os.Stdin, os.Stdout)
}

type httpFlags struct {
	address, cert, key, maxBody string
	options                     mcp.HTTPOptions
}

func (f *httpFlags) declare(cmd *cobra.Command) *pflag.FlagSet {
	flags := pflag.NewFlagSet("http", pflag.ContinueOnError)
	flags.StringVar(&f.address, "http", "", "listen on `ADDR`: HOST:PORT, or a port on loopback")
	flags.StringVar(&f.cert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "the PEM `FILE` of the certificate's key")
	flags.StringSliceVar(&f.options.Hosts, "allow-host", nil, "a `NAME` under which clients reach the server")
	flags.StringSliceVar(&f.options.Origins, "allow-origin", nil, "the `ORIGIN` of a web page that may call the server")
	flags.StringVar(&f.maxBody, "max-body", "16MiB", "refuse requests above this `SIZE`")
	flags.IntVar(&f.options.Rate, "rate", 500, "let each user send `N` requests a second")
	flags.DurationVar(&f.options.Drain, "drain", 30*time.Second, "when told to stop, give calls in flight this `DURATION`")
	cmd.Flags().AddFlagSet(flags)
	cmd.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("tls-cert") != cmd.Flags().Changed("tls-key") {
			return misuse("HTTPS needs both --tls-cert and --tls-key")
		}
		return nil
	}
	return flags
}

func (f *httpFlags) serve(ctx context.Context, harness *runtime.Harness) error {
	var size plugins.Size
	if err := size.UnmarshalText([]byte(f.maxBody)); err != nil {
		return misuse("--max-body: %w", err)
	} else if f.options.MaxBody = int64(size); size <= 0 || f.options.Rate <= 0 || f.options.Drain <= 0 {
		return misuse("--max-body, --rate and --drain must be above zero")
	}
	secure, err := f.tlsConfig()
	if err != nil {
		return err
	}
	address, err := parseAddress("http", f.address)
	if err != nil {
		return err
	} else if address.host != "" && !strings.Contains(address.host, ":") {
		f.options.Hosts = append(f.options.Hosts, address.host)
	}
	listener, err := address.listen(ctx)
	if err != nil {
		return err
	}
	url := "http://" + listener.Addr().String()
	if secure != nil {
		listener, url = tls.NewListener(listener, secure), strings.Replace(url, "http", "https", 1)
	} else if at, ok := listener.Addr().(*net.TCPAddr); ok && !at.IP.IsLoopback() {
		tell("warning: tokens will cross the network unencrypted; use --tls-cert and --tls-key, or a proxy that ends TLS")
	}
	tell("serving MCP at %s/mcp", url)
	if at, ok := listener.Addr().(*net.TCPAddr); ok && at.IP.IsUnspecified() { // A browser cannot open that address.
		url = strings.Replace(url, at.String(), fmt.Sprint("localhost:", at.Port), 1)
	}
	tell("the console is at %s/console", url)
	go startup.ReleaseCode()
	return mcp.ServeHTTP(ctx, harness, listener, f.options)
}

// tlsConfig loads the certificate, and adds its DNS names to the hosts that the server accepts.
func (f *httpFlags) tlsConfig() (*tls.Config, error) {
	if f.cert == "" && f.key == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot use the certificate %s: %w", f.cert, err), "give a certificate and its unencrypted key, both in PEM")
	}
	for _, name := range pair.Leaf.DNSNames {
		if !strings.Contains(name, "*") {
			f.options.Hosts = append(f.options.Hosts, name)
		}
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}, nil
}

// An address is the host and port to listen on.
type address struct{ flag, host, port string }

// parseAddress reads HOST:PORT, or a port on loopback.
func parseAddress(flag, text string) (address, error) {
	if strings.Trim(text, "0123456789") == "" {
		return address{flag, "127.0.0.1", text}, nil
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return address{}, misuse("--%s takes a port or HOST:PORT, and not %.60q", flag, text)
	}
	return address{flag, host, port}, nil
}

func (a address) listen(ctx context.Context) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(a.host, a.port))
	return listener, hint.With(err, "choose another address with --%s; port 0 takes a free one", a.flag)
}

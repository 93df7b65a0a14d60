package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/config"
	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/registry"
)

func (a *app) registry() *cobra.Command {
	var dir, address string
	serve := &cobra.Command{
		Use:   "serve --dir DIR",
		Short: "Serve an OCI registry on loopback, and print its address",
		Long: `Serve an OCI registry that keeps its content in DIR. It has no log-in, so it listens on loopback
only. A site runs a registry of its own.`,
		Example: `  halter registry serve --dir ~/registry --listen 127.0.0.1:5000`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			address, err := onLoopback(address)
			if err != nil {
				return err
			}
			if dir, err = config.Absolute(dir, ""); err != nil {
				return err
			}
			handler, err := registry.Handler(dir)
			if err != nil {
				return err
			}
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return hint.With(err, "choose another port with --listen")
			}
			server := &http.Server{Handler: handler, ReadHeaderTimeout: 30 * time.Second, ErrorLog: slog.NewLogLogger(a.log.Handler(), slog.LevelWarn)}
			// Every write is atomic, so one that is cut off leaves nothing behind.
			context.AfterFunc(cmd.Context(), func() { _ = server.Close() })
			say("%s", listener.Addr())
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	serve.Flags().StringVar(&dir, "dir", "", "keep the content in this `DIR`")
	serve.Flags().StringVar(&address, "listen", "127.0.0.1:5000", "the `ADDR` to listen on; port 0 picks a free one")
	_ = serve.MarkFlagRequired("dir")
	cmd := &cobra.Command{Use: "registry", Short: "Run the embedded registry", Example: serve.Example}
	cmd.AddCommand(serve)
	return cmd
}

func onLoopback(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", hint.With(misuse("--listen %.100q is not HOST:PORT", address), "write it as 127.0.0.1:5000")
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return "", hint.With(fmt.Errorf("the embedded registry has no log-in, so it listens on loopback only, not on %s", host),
			"use --listen 127.0.0.1:%s, or run a registry such as distribution, zot or Harbor for other machines", port)
	}
	return net.JoinHostPort(host, port), nil
}

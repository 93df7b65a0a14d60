package cli

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/cmd/halter/internal/export"
	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/signals"
)

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "calls": signals.LevelCalls, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
}

// serverLog, if set, takes the lines of [tell], so that a server's stderr is nothing but JSON.
var serverLog *slog.Logger

func logFlags(root *cobra.Command) {
	root.PersistentFlags().String("log-format", "", "write the log in this `FORMAT`: text or json (default: $HALTER_LOG_FORMAT, else text)")
	root.PersistentFlags().String("log-level", "", "log from this `LEVEL`: debug, calls, info, warn or error (default: $HALTER_LOG_LEVEL, else info)")
}

// observed runs a command with its log, traces and metrics set up.
func (a *app) observed(cmd *cobra.Command, run func() error) error {
	if err := a.setUpLog(cmd); err != nil {
		return err
	}
	defer export.Traces(cmd.Context(), a.log)()
	if flag := cmd.Flags().Lookup("metrics"); flag != nil && flag.Changed {
		listener, err := listenForMetrics(cmd.Context(), flag.Value.String())
		if err != nil {
			return err
		}
		defer export.Metrics(listener, a.log)()
	}
	return run()
}

func (a *app) setUpLog(cmd *cobra.Command) error {
	setting := func(flag, variable, otherwise string) string {
		return strings.ToLower(cmp.Or(cmd.Flag(flag).Value.String(), os.Getenv(variable), otherwise))
	}
	name := setting("log-level", "HALTER_LOG_LEVEL", "info")
	level, ok := logLevels[name]
	if !ok {
		return hint.With(misuse("there is no log level %.40q", name), "give --log-level or HALTER_LOG_LEVEL one of debug, calls, info, warn and error")
	}
	if a.level.Set(level); a.verbose {
		a.level.Set(slog.LevelDebug)
	}
	switch format := setting("log-format", "HALTER_LOG_FORMAT", "text"); format {
	case "text":
		a.log = slog.New(signals.WithTraceIDs(&logLines{level: &a.level}))
	case "json":
		a.log = slog.New(signals.WithTraceIDs(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: &a.level, ReplaceAttr: usualLevels})))
		if cmd.Name() == "serve" {
			serverLog = a.log
		}
	default:
		return hint.With(misuse("there is no log format %.40q", format), "give --log-format or HALTER_LOG_FORMAT either text or json")
	}
	return nil
}

// usualLevel is the level that a line is shown with. Collectors know no level between debug and info.
func usualLevel(level slog.Level) slog.Level {
	if level == signals.LevelCalls {
		return slog.LevelInfo
	}
	return level
}

func usualLevels(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key != slog.LevelKey {
		return attr
	} else if level, ok := attr.Value.Any().(slog.Level); ok {
		attr.Value = slog.StringValue(usualLevel(level).String())
	}
	return attr
}

// logTold logs a line of [tell] at the level that it begins with.
func logTold(line string) {
	if text, ok := strings.CutPrefix(line, "halter: "); ok {
		serverLog.Error(text)
	} else if text, ok := strings.CutPrefix(line, "warning: "); ok {
		serverLog.Warn(text)
	} else {
		serverLog.Info(line)
	}
}

func listenForMetrics(ctx context.Context, address string) (net.Listener, error) {
	if strings.Trim(address, "0123456789") == "" {
		address = "127.0.0.1:" + address
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, misuse("--metrics takes a port or HOST:PORT, and not %.60q", address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, hint.With(err, "choose another address with --metrics; port 0 takes a free one")
	}
	tell("serving metrics at http://%s/metrics", listener.Addr())
	return listener, nil
}

package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/portable"
	"github.com/halter/halter/internal/printable"
	"github.com/halter/halter/internal/textfile"
	"github.com/halter/halter/runtime"
)

func (a *app) call() *cobra.Command {
	options := runtime.SessionOptions{Keep: true}
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON | key=value... | -]",
		Short: "Call a tool",
		Long: `Call a tool, with its arguments as one JSON object, as key=value words, or as JSON on stdin (-).
If the tool fails, the exit status is 1. Its error goes to stderr, but a command's output to stdout.`,
		Example: `  halter call text-count text="one two three"
  halter call Bash '{"command": "go test ./..."}' --workspace .`,
		Args: arguments(1, -1),
	}
	asJSON := jsonFlag(cmd)
	sessionFlags(cmd, &options)
	cmd.Flags().StringVar(&options.Name, "session", "cli", "carry on the session of this `NAME`: the files read, the shell's folder and plugins' variables")
	// What is wrong with other plugins is not this call's business.
	cmd.PreRun = func(*cobra.Command, []string) { a.level.Set(slog.LevelError) }
	cmd.RunE = a.withSession(&options, func(ctx context.Context, session *runtime.Session, args []string) error {
		a.level.Set(min(a.level.Level(), slog.LevelInfo))
		tool := toolNamed(session, args[0])
		arguments, err := argumentsFor(ctx, tool, args[1:])
		if err != nil {
			return err
		}
		result, err := session.Call(ctx, runtime.Request{Name: args[0], Arguments: arguments, Client: terminalClient{}})
		switch {
		case err != nil:
			return err
		case *asJSON:
			if err = printJSON(result); err == nil && result.IsError {
				err = errReported
			}
			return err
		case result.IsError && result.Err == nil && tool != nil && tool.Runs == "sandbox":
			return cmp.Or(printResult(result), errReported)
		case result.IsError:
			return errors.New(cmp.Or(strings.TrimRight(result.Text(), "\n"), "the tool failed, and did not say why"))
		}
		return printResult(result)
	})
	return cmd
}

func toolNamed(session *runtime.Session, name string) *runtime.Tool {
	for _, tool := range session.Tools() {
		if tool.Name == name || tool.ID == name {
			return &tool
		}
	}
	return nil
}

func argumentsFor(ctx context.Context, tool *runtime.Tool, words []string) (json.RawMessage, error) {
	const most = 64 << 20 // above the gate's limit, which has the last word
	if len(words) == 1 && words[0] == "-" {
		data, err := interruptible(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, most)) })
		if err != nil {
			return nil, err
		}
		text, _, err := textfile.Decode(data)
		return json.RawMessage(strings.TrimSpace(text)), err
	} else if len(words) == 1 && strings.HasPrefix(strings.TrimSpace(words[0]), "{") {
		return json.RawMessage(words[0]), nil
	}
	// A tool that is not listed takes anything, and the call says why it is not.
	schema, err := portable.Compile(cmp.Or(tool, &runtime.Tool{}).InputSchema)
	if err != nil {
		return nil, hint.With(err, "give the arguments as JSON")
	}
	arguments, err := schema.Coerce(words)
	if err != nil && slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(word, "=") }) {
		err = usageError{err}
	}
	return arguments, err
}

// printResult passes bytes through to a pipe, and keeps them from driving a terminal.
func printResult(result *runtime.Result) error {
	piped := !isTerminal(os.Stdout)
	for _, part := range result.Content {
		var embedded struct {
			Text, MIMEType string
			Blob           []byte
		}
		_ = json.Unmarshal(part.Resource, &embedded) // most parts have none
		text, data := cmp.Or(part.Text, embedded.Text, part.URI), slices.Concat(part.Data, embedded.Blob)
		switch {
		case len(data) > 0 && piped && len(result.Content) == 1:
			_, err := os.Stdout.Write(data)
			return err
		case len(data) > 0:
			text = fmt.Sprintf("[%s of %d bytes; --json has it]", printable.Line(cmp.Or(part.MIMEType, embedded.MIMEType, "data")), len(data))
		case !piped:
			text = printable.Text(text)
		}
		if _, err := fmt.Println(strings.TrimSuffix(text, "\n")); err != nil {
			return err
		}
	}
	return nil
}

// terminalClient shows what a tool logs, and answers no questions.
type terminalClient struct{}

func (terminalClient) Notify(_ context.Context, method string, params json.RawMessage) {
	var message struct {
		Level, Logger string
		Data          any
	}
	if method == "notifications/message" && json.Unmarshal(params, &message) == nil && message.Level != "debug" {
		tell("%s: %s: %s", message.Level, printable.Line(message.Logger), printable.Line(fmt.Sprint(message.Data)))
	}
}

func (terminalClient) Ask(context.Context, string, json.RawMessage) (json.RawMessage, error) {
	return nil, errors.ErrUnsupported
}

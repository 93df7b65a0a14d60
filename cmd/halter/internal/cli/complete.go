package cli

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

// A wordList returns the words that may come next. On failure it returns none, since completion cannot show errors.
type wordList func() []string

func fixed(words ...string) wordList { return func() []string { return words } }

// complete sets up shell completion for the arguments and flag values of cmd and its subcommands.
func (a *app) complete(cmd *cobra.Command) {
	installed := a.configured(func(c *config.Config) []string { return slices.Sorted(maps.Keys(c.Plugins)) })
	switch strings.TrimPrefix(cmd.CommandPath(), "halter ") {
	case "add":
		cmd.ValidArgsFunction = orFiles(standardSources)
	case "inspect":
		cmd.ValidArgsFunction = orFiles(func() []string { return slices.Concat(installed(), standardSources()) })
	case "grant", "revoke", "update", "outdated", "rollback", "login", "logout":
		cmd.ValidArgsFunction = first(installed)
	case "remove":
		cmd.ValidArgsFunction = only(installed)
	case "tools":
		cmd.ValidArgsFunction = first(a.toolNames(cmd))
	case "call":
		cmd.ValidArgsFunction = a.completeCall
	}
	values := map[string]wordList{
		"allow":      fixed(plugins.AllowShell, plugins.AllowSampling, plugins.AllowDynamicTools, plugins.AllowTools),
		"lang":       fixed("go", "rust", "ts"),
		"log-format": fixed("text", "json"),
		"log-level":  fixed(slices.Sorted(maps.Keys(logLevels))...),
		"run-in":     fixed("wasm", "sandbox"),
		"outcome":    fixed(store.OK, store.Failed, store.Invalid, store.Denied, store.TimedOut, store.Waiting, store.Cancelled, store.Started),
		"role":       a.configured((*config.Config).RoleNames),
		"sandbox":    a.configured((*config.Config).ProfileNames),
	}
	register := func(flag *pflag.Flag) {
		if words, ok := values[flag.Name]; ok {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, only(words)) // fails only if the flag already has a completion
		}
	}
	cmd.Flags().VisitAll(register)
	cmd.PersistentFlags().VisitAll(register)
	for _, sub := range cmd.Commands() {
		a.complete(sub)
	}
}

// matching returns the words that start with typed. It leaves out words that would need quotes, because
// packages choose some of the words and a shell might expand them.
func matching(words []string, typed string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		return !strings.HasPrefix(word, typed) || printable.Word(word) != word
	})
}

func only(words wordList) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return matching(words(), typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// first completes only the first argument of a command.
func first(words wordList) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return only(words)(cmd, args, typed)
	}
}

// orFiles completes words, and lets the shell complete file names if no word matches.
func orFiles(words wordList) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return matching(words(), typed), cobra.ShellCompDirectiveDefault
	}
}

func standardSources() (sources []string) {
	for _, name := range builtin.StandardNames() {
		sources = append(sources, "std/"+name)
	}
	return sources
}

func (a *app) configured(names func(*config.Config) []string) wordList {
	return func() []string {
		_, settings, err := a.load()
		if err != nil {
			return nil
		}
		return names(settings)
	}
}

// served returns what `halter tools` lists. It loads no plugin.
func (a *app) served(cmd *cobra.Command) (tools []runtime.Tool) {
	a.log = slog.New(slog.DiscardHandler)
	_ = a.withSession(&runtime.SessionOptions{}, func(_ context.Context, session *runtime.Session, _ []string) error {
		tools = session.Tools()
		return nil
	})(cmd, nil)
	return tools
}

func (a *app) toolNames(cmd *cobra.Command) wordList {
	return func() (names []string) {
		for _, tool := range a.served(cmd) {
			names = append(names, tool.Name)
		}
		return names
	}
}

// completeCall completes a tool's name, and then the names of its arguments.
func (a *app) completeCall(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return only(a.toolNames(cmd))(cmd, args, typed)
	}
	var keys []string
	if tool := toolNamed(a.served(cmd), args[0]); tool != nil {
		for _, p := range signatureOf(tool).parameters {
			if key := p.name + "="; len(matching(args[1:], key)) == 0 {
				keys = append(keys, key)
			}
		}
	}
	return matching(keys, typed), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

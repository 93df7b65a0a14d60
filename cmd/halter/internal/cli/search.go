package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/search"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

func (a *app) search() *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:   "search [WORD...]",
		Short: "Find tools to add",
		Long: `Find tools among the standard plugins, in the built-in catalog of MCP servers, and in the catalogs
that halter.yaml names. Each result has the command that adds it. Without words, list what is built in.`,
		Example: `  halter search github issues
  halter search postgres --json`,
		Args: arguments(0, -1),
	}
	asJSON := jsonFlag(cmd)
	cmd.Flags().UintVar(&limit, "limit", 20, "show up to `N` results of a search, or all for 0")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		home, settings, err := a.load()
		if err != nil {
			return err
		}
		found, problems, err := search.Find(cmd.Context(), home, settings, strings.Join(words, " "))
		if err != nil {
			return err
		}
		shown := found
		if len(words) > 0 && limit > 0 && uint(len(found)) > limit {
			shown = found[:limit]
		}
		for i := range shown {
			shown[i].Command = hint.Complete(shown[i].Command)
		}
		if *asJSON {
			err = printJSON(append([]search.Result{}, shown...))
		} else {
			sayResults(shown)
		}
		if len(shown) < len(found) {
			tell("note: these are the best %d of %d results; --limit 0 shows all", len(shown), len(found))
		}
		for _, problem := range problems {
			tell("note: %s", hint.Text(problem))
		}
		return err
	}
	return cmd
}

func sayResults(results []search.Result) {
	if len(results) == 0 {
		tell("Nothing was found. A server that no catalog has can still be added by its package, image or URL.")
	}
	for i, r := range results {
		if i > 0 {
			say("")
		}
		state := strings.Trim(r.Catalog, "()")
		if r.Installed {
			state += ", installed"
		}
		sayFields(r.Name, "("+state+")", [][2]string{
			{"about", r.Description}, {"secrets", strings.Join(r.Secrets, ", ")}, {"fill in", strings.Join(r.Needs, ", ")},
		})
		say("  %s", printable.Line(r.Command))
	}
}

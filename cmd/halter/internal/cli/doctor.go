package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/doctor"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

func (a *app) doctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the home, plugins, secrets, sandboxes, model and clients, and name the cures",
		Long:    "Check all that can be wrong, and send the model one small request. The exit status is 1 if something makes calls fail.",
		Example: `  halter doctor`,
		Args:    arguments(0, 0),
	}
	asJSON := jsonFlag(cmd)
	offline := cmd.Flags().Bool("offline", false, "send the model no request")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		findings := doctor.Check(cmd.Context(), a.options(cmd.Context()), *offline)
		if err := printFindings(findings, *asJSON); err != nil {
			return err
		} else if slices.ContainsFunc(findings, func(f runtime.Finding) bool { return f.Status == runtime.StatusError }) {
			return errReported
		}
		return nil
	}
	return cmd
}

func printFindings(findings []runtime.Finding, asJSON bool) error {
	for i := range findings {
		findings[i].Hint = hint.Complete(findings[i].Hint)
	}
	if asJSON {
		return printJSON(findings)
	}
	const indent = "\n         "
	for _, f := range findings {
		if f.Hint != "" {
			f.Text += "\nhint: " + f.Hint
		}
		say("%-8s %s: %s", f.Status, f.Subject, strings.ReplaceAll(f.Text, "\n", indent))
	}
	return nil
}

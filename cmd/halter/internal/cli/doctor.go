package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/connect"
	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/runtime"
)

func (a *app) doctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the config, plugins, secrets, sandboxes and clients, and name the cures",
		Long:    "Check all that can be wrong. The exit status is 1 if something makes calls fail.",
		Example: `  halter doctor`,
		Args:    arguments(0, 0),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var findings []runtime.Finding
		add := func(subject, text string, err error, failure runtime.Status) {
			f := runtime.Finding{Subject: subject, Status: runtime.StatusOK, Text: text}
			if err != nil {
				f.Status, f.Text, f.Hint = failure, err.Error(), hint.Of(err)
			}
			findings = append(findings, f)
		}
		options := a.options()
		options.Log = nil // all that it would say is a finding
		harness, err := runtime.Open(options)
		if err == nil {
			findings = harness.Check(cmd.Context())
			err = harness.Close()
		}
		if err != nil {
			add("config", "", err, runtime.StatusError)
		}
		for _, c := range connect.Survey(".") {
			add("client "+c.Client, c.File, c.Problem, runtime.StatusWarning)
		}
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

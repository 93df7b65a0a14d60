package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/version"
)

func (a *app) version() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print halter's version", Example: `  halter version --json`, Args: arguments(0, 0)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *asJSON {
			return printJSON(map[string]string{"version": version.Number, "go": runtime.Version(), "platform": platform})
		}
		say("halter %s (%s, %s)", version.Number, runtime.Version(), platform)
		return nil
	}
	return cmd
}

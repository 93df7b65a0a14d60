package cli

import "github.com/spf13/cobra"

// mendBuiltIns makes cobra's own commands treat wrong usage as the others do: by themselves they
// print some help and succeed.
func mendBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
		case "help":
			cmd.Run, cmd.RunE = nil, help
		}
	}
}

func help(cmd *cobra.Command, args []string) error {
	topic, rest, err := cmd.Root().Find(args)
	if err != nil {
		return err
	} else if len(rest) > 0 {
		return needSubcommand(topic, rest)
	}
	topic.InitDefaultHelpFlag()
	return topic.Help()
}

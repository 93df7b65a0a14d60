package protocol

import (
	"context"
	"slices"
	"strings"

	"github.com/halter/halter/runtime"
)

// instructions tells a client's model when to use halter's tools, and then adds the session's own instructions. The
// part about tools comes first because some clients keep only the beginning.
func instructions(ctx context.Context, session *runtime.Session) string {
	tools := session.ToolsForModel(0)
	offered := func(names ...string) []string {
		return slices.DeleteFunc(names, func(name string) bool {
			return !slices.ContainsFunc(tools, func(t runtime.Tool) bool { return t.Name == name })
		})
	}
	var text strings.Builder
	if len(offered("Bash")) > 0 {
		text.WriteString("Run commands with this server's Bash rather than with another shell. It runs them in a sandbox that the user has set up, and starts in the workspace. ")
	}
	if files := offered("Read", "Write", "Edit", "Glob", "Grep"); len(files) > 0 {
		text.WriteString("For the files of the workspace, which is /workspace, prefer this server's " + strings.Join(files, ", ") + ". ")
	}
	if len(offered("FindTools", "CallTool")) == 2 {
		text.WriteString("This server has more tools than it lists. Search for them with FindTools, and use them with CallTool. ")
	}
	text.WriteString("If this server denies a call or wants an approval, tell the user what the result says. " +
		"Do not work around it with another tool, and do not make the grant or the approval yourself.\n\n")
	return strings.TrimSpace(text.String() + session.Instructions(ctx))
}

package cli

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/admin/project"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

func (a *app) initProject() *cobra.Command {
	var choices project.Choices
	var remove bool
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Give a project a sandbox with the toolchains, hosts, git and ports that it needs",
		Long: `Look at the project in DIR (default: the current folder) and at your own tools, and propose a sandbox
profile for that project alone. Once you agree, halter uses the profile whenever the workspace is in
that project. Nothing is written to the project, and it is safe to run the command again.`,
		Example: `  halter init
  halter init --image-from .devcontainer/devcontainer.json
  halter init ~/src/shop --yes --engine docker`,
		Args: arguments(0, 1),
	}
	cmd.Flags().BoolVarP(&choices.Unread, "yes", "y", false, "agree unread, except to hosts and images that only the project's files name")
	cmd.Flags().StringVar(&choices.Engine, "engine", "", "run commands on this `ENGINE`: bwrap, docker, podman or auto")
	cmd.Flags().StringVar(&choices.Image, "image", "", "run commands in the container image of this `NAME`")
	cmd.Flags().StringVar(&choices.ImageFrom, "image-from", "", "build and pin the image of this devcontainer.json or Dockerfile `FILE`")
	cmd.Flags().BoolVar(&remove, "remove", false, "delete the project's profile")
	cmd.RunE = a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
		if choices.Dir = "."; len(args) > 0 {
			choices.Dir = args[0]
		}
		switch {
		case choices.Engine != "" && config.EngineNamed(choices.Engine).Name == "":
			return misuse("--engine %.60q is not bwrap, docker, podman or auto", choices.Engine)
		case choices.Image != "" && choices.ImageFrom != "":
			return misuse("use either --image or --image-from")
		case choices.Engine == "bwrap" && choices.Image+choices.ImageFrom != "":
			return misuse("bubblewrap takes no image")
		case remove && choices.Engine+choices.Image+choices.ImageFrom != "":
			return misuse("--remove takes no engine or image")
		case remove:
			name, err := project.Forget(ctx, a.options(ctx), installer, choices.Dir)
			return saying(err, "removed the sandbox profile %s", name)
		}
		proposal, err := project.Propose(ctx, a.options(ctx), installer, choices)
		if err != nil {
			return err
		}
		return applyProposal(ctx, proposal, choices.Unread)
	})
	return cmd
}

func applyProposal(ctx context.Context, p *project.Proposal, yes bool) (err error) {
	showProposal(sheet{os.Stderr}, p)
	changed := false
	if !p.UpToDate() {
		if err := consent(ctx, yes, "setting up the sandbox", "set up the sandbox as shown"); err != nil {
			return err
		} else if changed, err = p.Apply(ctx, &buildLog{}); err != nil {
			return err
		}
	}
	if changed {
		say("commands in %s now run under the sandbox profile %s", p.Dir, p.Name)
	} else {
		say("the sandbox profile %s is up to date", p.Name)
	}
	return nil
}

func showProposal(s sheet, p *project.Proposal) {
	if p.UpToDate() && len(p.Notes) == 0 {
		return
	}
	fmt.Fprintln(s, "sandbox profile", p.Name)
	last := ""
	for _, change := range p.Changes() {
		label, text := change.Kind, change.Value
		if change.Removed {
			label, text = "drops", change.Kind+" "+text
		} else if change.Reason != "" {
			text += "  (" + change.Reason + ")"
		}
		if label == last {
			s.field("", text)
		} else {
			s.field(label, text)
		}
		last = label
	}
	if source := p.Source; source != nil {
		s.field("image of", source.File, source.Image)
		if source.Image == "" {
			s.field("builds", "these steps, which the engine runs outside the sandbox, with its network:")
			s.text("| ", source.Dockerfile)
		}
		s.field("target", source.Target)
		for _, name := range slices.Sorted(maps.Keys(source.Args)) {
			s.field("argument", name+"="+source.Args[name])
		}
		s.field("reads", source.Context)
		if len(source.Ignored) > 0 {
			s.field("note", "these parts of the file are not carried over: "+strings.Join(source.Ignored, ", "))
		}
	}
	for _, note := range p.Notes {
		s.field("note", strings.Split(hint.Complete(note), "\nhint: ")...)
	}
}

// A buildLog prints the output of a build line by line. The output is the project's, so it gets no say over the terminal.
type buildLog struct{ unfinished []byte }

func (l *buildLog) Write(p []byte) (int, error) {
	const longest = 4 << 10
	l.unfinished = append(l.unfinished, p...)
	for {
		line, rest, complete := bytes.Cut(l.unfinished, []byte("\n"))
		if !complete && len(line) < longest {
			return len(p), nil
		}
		// Docker marks what a step wrote to stderr with these two codes.
		text := strings.NewReplacer("\x1b[91m", "", "\x1b[0m", "", "\r", "").Replace(string(line))
		fmt.Fprintln(os.Stderr, sheetIndent+printable.Line(text))
		l.unfinished = rest
	}
}

// warnOfProjectProfile tells a person who changes the default profile that it does not apply in the current folder.
func (a *app) warnOfProjectProfile(changed string) {
	if changed != config.DefaultSandbox {
		return
	}
	home, c, loadErr := a.load()
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if loadErr != nil || err != nil {
		return
	} else if name, _, _ := project.ProfileAt(home, c, dir); name != "" && name != changed {
		tell("note: this folder uses the sandbox profile %s, which a change to %s does not affect", name, changed)
	}
}

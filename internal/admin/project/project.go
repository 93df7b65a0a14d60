// Package project proposes the sandbox profile that a project needs, for `halter init`.
//
// It keeps two sources apart. The user's own tools and settings are trusted, and are always asked outside the project.
// The project's files are not: a stranger or a model may have written them. They decide which of the user's tools are
// looked at, but a host that only they name is proposed only to a person who reads the proposal.
package project

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// Choices are what the person has said on the command line.
type Choices struct {
	Dir string
	// Engine and Image replace the profile's. ImageFrom is the path of a devcontainer.json or a Dockerfile.
	Engine, Image, ImageFrom string
	// Unread is set if the proposal will be applied without a person reading it.
	Unread bool
}

// A Proposal is a project's profile as it should be. Making one changes nothing.
type Proposal struct {
	// Name is the profile's name, and Dir the real path of the project.
	Name, Dir string
	// Notes say what was left out, and what to do about it.
	Notes []string
	// Source is what the image will be made from. It is nil if the profile's image exists or needs only a name.
	Source *ImageSource

	choices         Choices
	options         runtime.Options
	installer       *install.Installer
	home            config.Home
	state           *config.State
	managed         *config.Managed
	files           *projectFiles
	tools           userTools
	secrets         []*secrets.Secret
	before, profile config.Sandbox
	// doubtsRemotes is set if a command may have written the repository's config.
	doubtsRemotes bool
	// reasons says where each proposed value comes from.
	reasons map[Change]string
}

// Propose looks at a project and the user's tools. It starts from the project's profile, or else from a copy of the one
// that applies there. It takes the untrusted folders out of this process's PATH, since halter also looks there for an
// engine and for npm's settings.
func Propose(ctx context.Context, options runtime.Options, installer *install.Installer, choices Choices) (_ *Proposal, err error) {
	p := &Proposal{choices: choices, options: options, installer: installer, reasons: map[Change]string{}}
	if p.home, p.state, err = config.Open(options.Home, options.Config); err != nil {
		return nil, err
	} else if p.managed, err = p.home.LoadManaged(); err != nil {
		return nil, err
	} else if p.Dir, err = folderOf(choices.Dir); err != nil {
		return nil, err
	} else if p.files, err = openFiles(p.Dir); err != nil {
		return nil, err
	}
	defer p.files.Close()
	p.tools = toolsOutside(untrustedFolders(p.home, p.state.Config, p.Dir))
	if err := os.Setenv("PATH", p.tools.pathVariable()); err != nil {
		return nil, err
	} else if p.secrets, err = installer.Secrets(ctx); err != nil {
		return nil, err
	}
	p.begin()
	if err := p.chooseImage(); err != nil {
		return nil, err
	}
	used := slices.DeleteFunc(slices.Clone(languages), func(l language) bool { return len(p.files.named(l.markers...)) == 0 })
	if len(used) == 0 {
		p.note("no Node, Python, Go, Rust, Java or Ruby project was found here, so no toolchain or package host is proposed")
	}
	if err := p.addToolchains(ctx, used); err != nil {
		return nil, err
	}
	for _, l := range used {
		if l.addRegistries != nil {
			l.addRegistries(p, ctx)
		}
	}
	p.addAuthorities()
	p.addGit(ctx)
	p.addNamedHosts()
	p.addPorts()
	check := config.Config{Sandboxes: map[string]config.Sandbox{p.Name: p.profile}}
	return p, cmp.Or(ctx.Err(), check.Check(), p.managed.CheckProfile(p.profile))
}

// folderOf returns the real path of a project's folder.
func folderOf(dir string) (string, error) {
	dir, err := config.Absolute(dir, "")
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", hint.With(fmt.Errorf("cannot open the project: %w", err), "name the project's folder")
	} else if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", hint.With(fmt.Errorf("%s is not a folder", dir), "name the project's folder")
	} else if config.HoldsUserHome(dir) {
		return "", hint.With(fmt.Errorf("%s is not a project, since it %w", dir, config.ErrWholeHome), "go to a project's folder first")
	}
	return dir, nil
}

var notInName = lazyregexp.New(`[^A-Za-z0-9_]+`)

// begin finds or names the project's profile.
func (p *Proposal) begin() {
	all := p.state.Config.Sandboxes
	name, project, whole := ProfileAt(p.home, p.state.Config, p.Dir)
	if whole {
		p.Name, p.before, p.profile = name, all[name], clone(all[name])
		if project != p.Dir {
			p.note("this is a linked worktree of %s, and shares its profile", project)
		}
		if len(p.profile.Projects) > 1 {
			p.note("this profile is shared by the projects %s", strings.Join(p.profile.Projects, ", "))
		}
		return
	}
	base := fmt.Sprintf("%.32s", cmp.Or(strings.Trim(notInName.ReplaceAllString(filepath.Base(p.Dir), "-"), "-_"), "project"))
	p.Name = base
	for n := 2; slices.Contains(p.state.Config.ProfileNames(), p.Name); n++ {
		p.Name = fmt.Sprintf("%s-%d", base, n)
	}
	origin := "as in the default profile"
	if name != "" {
		origin = "as in the profile " + name
		p.note("this folder has used the profile %s so far. Its own starts as a copy, and later grants to %[1]s will not reach it; "+
			"to update %[1]s instead, run this command in %s", name, project)
	}
	p.profile = clone(all[cmp.Or(name, config.DefaultSandbox)])
	for _, line := range describe(p.profile) {
		p.explain(line.Kind, line.Value, origin)
	}
	p.profile.Projects = []string{p.Dir}
}

// clone returns a profile that shares no list or map with the original.
func clone(profile config.Sandbox) (copied config.Sandbox) {
	text, _ := json.Marshal(profile) // It was read from YAML, so it encodes and decodes.
	_ = json.Unmarshal(text, &copied)
	return copied
}

func (p *Proposal) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, text) {
		p.Notes = append(p.Notes, text)
	}
}

// widen makes a change to the profile, unless the machine's administrator forbids it.
func (p *Proposal) widen(change func(*config.Sandbox)) bool {
	next := clone(p.profile)
	change(&next)
	if err := p.managed.CheckProfile(next); err != nil {
		p.note("%v", err)
		return false
	}
	p.profile = next
	return true
}

// UpToDate reports whether applying the proposal would do nothing.
func (p *Proposal) UpToDate() bool { return p.Source == nil && len(p.Changes()) == 0 }

// Apply makes the image, if there is a source for it, and stores the profile. It writes the build's output to log, and
// reports whether anything changed.
func (p *Proposal) Apply(ctx context.Context, log io.Writer) (changed bool, err error) {
	var imageID string
	if p.Source != nil {
		if p.profile.Image, imageID, err = p.Source.build(ctx, p, log); err != nil {
			return false, err
		}
	}
	return len(p.Changes()) > 0, p.installer.ReplaceProfile(ctx, p.Name, p.before, p.profile, imageID)
}

// Forget deletes the profile that [Proposal.Apply] made for a folder, and returns the profile's name. The folder need not exist.
func Forget(ctx context.Context, options runtime.Options, installer *install.Installer, dir string) (string, error) {
	home, state, err := config.Open(options.Home, options.Config)
	if err != nil {
		return "", err
	} else if dir, err = config.Absolute(dir, ""); err != nil {
		return "", err
	} else if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	name, project, _ := ProfileAt(home, state.Config, dir)
	switch {
	case project == "":
		return "", errors.New(dir + " has no sandbox profile of its own")
	case project != dir:
		return "", hint.With(fmt.Errorf("%s has no sandbox profile of its own, and uses that of %s", dir, project), "name that folder")
	case name == config.DefaultSandbox || len(state.Config.Sandboxes[name].Projects) > 1:
		return "", hint.With(fmt.Errorf("the sandbox profile %s also serves other folders", name), "take this one out of sandboxes.%s.projects in halter.yaml", name)
	}
	return name, installer.RemoveProfile(ctx, name)
}

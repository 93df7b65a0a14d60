package project

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

// sandboxHome is the sandbox's own home folder, where no folder of the host can be shown.
const sandboxHome = "/home/user"

// addToolchains grants the folders of the user's programs that the project needs, and that run in its sandbox.
func (p *Proposal) addToolchains(ctx context.Context, used []language) error {
	p.dropMissingFolders()
	chains := p.locateAll(ctx, used)
	if p.Source != nil || isProjectImage(p.profile.Image) {
		if p.Source != nil { // The user's programs would come before the image's own.
			p.dropToolchains(chains)
		}
		return nil
	} else if len(chains) == 0 {
		return nil
	}
	results, err := p.chooseEngineAndTry(ctx, chains)
	if err != nil {
		p.note("the toolchains could not be tried in a sandbox: %s", hint.Text(err))
		results = slices.Repeat([]trialResult{{runs: true}}, len(chains))
	}
	var working []toolchain
	for i, c := range chains {
		switch result := results[i]; {
		case result.runs:
			working = append(working, c)
			for _, dir := range c.folders {
				p.explain("folder", folderLine(readOnly(dir)), strings.TrimSuffix("for "+c.name+": "+result.said, ": "))
			}
		case len(c.folders) > 0:
			p.note("your %s in %s does not run in the sandbox, so it is left out: %s", c.name, c.folders[0], result.said)
		case !c.optional:
			p.note("the sandbox has no %s that runs; install it, or choose an image that has it with --image", c.name)
		}
	}
	withToolchains(&p.profile, working)
	return ctx.Err()
}

// locateAll returns a toolchain for each program that the project needs. One without folders relies on the image.
func (p *Proposal) locateAll(ctx context.Context, used []language) (chains []toolchain) {
	for _, l := range used {
		for _, program := range l.programs {
			if program.onlyWith != nil && len(p.files.named(program.onlyWith...)) == 0 {
				continue
			}
			c := toolchain{program: program}
			if goruntime.GOOS == "linux" { // The programs of other systems cannot run in a sandbox.
				c = p.tools.locate(ctx, program)
			}
			next := clone(p.profile)
			withToolchains(&next, []toolchain{c})
			if err := p.managed.CheckProfile(next); err != nil {
				p.note("%v", err)
				c = toolchain{program: program}
			} else if slices.ContainsFunc(c.folders, func(dir string) bool { return config.Inside(dir, sandboxHome) }) {
				p.note("your %s is left out, since it lies in %s, which is the sandbox's own home folder", c.name, sandboxHome)
				c = toolchain{program: program}
			}
			chains = append(chains, c)
		}
	}
	return chains
}

// chooseEngineAndTry prefers bubblewrap if the profile leaves the choice open. It shows the host's own libraries, so the
// user's programs run in it, and what they build runs on the host.
func (p *Proposal) chooseEngineAndTry(ctx context.Context, chains []toolchain) ([]trialResult, error) {
	if s := p.managed.Sandbox.Fill(p.profile); goruntime.GOOS == "linux" && s.Engine+s.Image+s.Runtime == "" {
		s.Engine = "bwrap"
		if results, err := p.try(ctx, s, chains); err == nil {
			p.profile.Engine = s.Engine
			p.explain("engine", s.Engine, "it runs your own programs with your own libraries")
			return results, nil
		}
	}
	return p.try(ctx, p.profile, chains)
}

func readOnly(dir string) plugins.Files {
	return plugins.Files{From: dir, Path: dir, Access: plugins.Read}
}

// withToolchains adds toolchains to a profile. Their folders come first in its PATH, in the order of the user's.
func withToolchains(s *config.Sandbox, chains []toolchain) {
	var folders, path []string
	for _, c := range slices.SortedStableFunc(slices.Values(chains), func(a, b toolchain) int { return cmp.Compare(a.rank, b.rank) }) {
		if folders = append(folders, c.folders...); c.bin != "" && !slices.Contains(path, c.bin) {
			path = append(path, c.bin)
		}
		for name, value := range c.env {
			if s.Env == nil {
				s.Env = map[string]string{}
			}
			s.Env[name] = cmp.Or(s.Env[name], value)
		}
	}
	for _, dir := range slices.Sorted(slices.Values(folders)) { // A folder comes before those inside it.
		if !slices.ContainsFunc(s.Files, func(had plugins.Files) bool { return config.Inside(dir, had.Path) }) {
			s.Files = append(s.Files, readOnly(dir))
		}
	}
	s.Path = slices.Concat(path, slices.DeleteFunc(s.Path, func(dir string) bool { return slices.Contains(path, dir) }))
}

func (p *Proposal) dropToolchains(chains []toolchain) {
	for _, c := range chains {
		for _, dir := range c.folders {
			p.dropFolder(readOnly(dir))
		}
		for name := range c.env {
			delete(p.profile.Env, name)
		}
	}
}

// dropMissingFolders takes away the folder of a toolchain that was uninstalled, with which no sandbox would start.
func (p *Proposal) dropMissingFolders() {
	for _, grant := range slices.Clone(p.profile.Files) {
		if _, err := os.Stat(grant.From); grant == readOnly(grant.Path) && errors.Is(err, fs.ErrNotExist) {
			p.dropFolder(grant)
		}
	}
}

func (p *Proposal) dropFolder(grant plugins.Files) {
	p.profile.Files = slices.DeleteFunc(p.profile.Files, func(had plugins.Files) bool { return had == grant })
	p.profile.Path = slices.DeleteFunc(p.profile.Path, func(dir string) bool { return config.Inside(dir, grant.Path) })
}

package project

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

// A trialResult says whether a program ran, with its first line of output.
type trialResult struct {
	runs bool
	said string
}

var trialLine = lazyregexp.New(`(?m)^tried (\d+) (.*)$`)

// try asks each program for its version in a sandbox like the profile's. That sandbox has the toolchains and can read
// the profile's folders, but has no network and nothing of the project. It belongs to a scratch home, so the user's config stays as it is.
func (p *Proposal) try(ctx context.Context, like config.Sandbox, chains []toolchain) ([]trialResult, error) {
	_, end := p.installer.Progress("trying the toolchains in a sandbox")
	defer end()
	profile := config.Sandbox{Engine: like.Engine, Image: like.Image, Runtime: like.Runtime, Path: slices.Clone(like.Path), Env: maps.Clone(like.Env)}
	for _, grant := range like.Files {
		if from, err := p.home.Resolve(grant.From); err == nil && exists(from) && !leadsInto(from, p.Dir) {
			profile.Files = append(profile.Files, plugins.Files{From: from, Path: grant.Path, Access: plugins.Read})
		}
	}
	withToolchains(&profile, chains)
	var script strings.Builder
	for _, c := range chains {
		fmt.Fprintf(&script, "said=$(%s %s 2>&1); echo \"tried $? $(echo \"$said\" | { read -r first; echo \"$first\"; })\"\n",
			printable.Word(path.Join(c.bin, c.name)), cmp.Or(c.version, "--version"))
	}
	output, err := p.runInScratchHome(ctx, profile, script.String())
	if err != nil {
		return nil, err
	}
	var results []trialResult
	for _, line := range trialLine.FindAllStringSubmatch(output, -1) {
		status, _ := strconv.Atoi(line[1])
		results = append(results, trialResult{status == 0, fmt.Sprintf("%.200s", line[2])})
	}
	if len(results) != len(chains) {
		return nil, fmt.Errorf("the sandbox answered: %.300s", output)
	}
	return results, nil
}

func (p *Proposal) runInScratchHome(ctx context.Context, profile config.Sandbox, script string) (output string, err error) {
	options := p.options
	options.Config, options.Cache, options.Log = "", cmp.Or(options.Cache, p.home.Cache), nil
	// An engine in a virtual machine may not share the system's temporary folder.
	if err := os.MkdirAll(p.home.Data, 0o700); err != nil {
		return "", err
	} else if options.Home, err = os.MkdirTemp(p.home.Data, "trial-"); err != nil {
		return "", err
	}
	defer os.RemoveAll(options.Home)
	scratch, err := config.Locate(options.Home, "")
	if err == nil {
		err = scratch.Update(ctx, func(own *config.State) error {
			own.Config.Sandboxes = map[string]config.Sandbox{config.DefaultSandbox: profile}
			own.Config.Offline, own.Lock.Images = p.state.Config.Offline, p.state.Lock.Images
			return nil
		})
	}
	if err != nil {
		return "", err
	}
	harness, err := runtime.Open(options)
	if err != nil {
		return "", err
	}
	defer harness.Close()
	session, err := harness.Session(ctx, runtime.SessionOptions{})
	if err != nil {
		return "", err
	}
	defer session.Discard()
	arguments, _ := json.Marshal(map[string]string{"command": script})
	result, err := session.Call(ctx, runtime.Request{Name: "Bash", Arguments: arguments})
	if err != nil {
		return "", err
	}
	for _, part := range result.Content {
		output += part.Text
	}
	return output, result.Err
}

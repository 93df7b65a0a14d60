// Package plugintest runs the test cases of a plugin through the gate, in a temporary home.
package plugintest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/fakeweb"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

// Run builds the plugin in dir, runs each case whose name contains only, and calls report for it. From the home
// that options name, it uses just the cache of compiled code and the default sandbox's engine and image.
func Run(ctx context.Context, options runtime.Options, dir, only string, report func(name string, problems []string)) (err error) {
	s, err := readSuite(dir)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "halter-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if options, err = scratchHome(ctx, options, filepath.Join(scratch, "home")); err != nil {
		return err
	}
	name, err := s.install(ctx, options, dir)
	if err != nil {
		return err
	}
	script := &script{}
	web := fakeweb.New(script)
	defer web.Close()
	options.Resolve, options.Dial, options.RootCAs = web.Resolve, web.Dial, web.Roots
	harness, err := runtime.Open(options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, harness.Close()) }()
	for i, c := range s.Cases {
		if !strings.Contains(c.Name, only) {
			continue
		}
		script.begin(c.HTTP)
		problems, err := c.run(ctx, harness, name, filepath.Join(scratch, fmt.Sprint(i)))
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		report(c.Name, append(script.end(), problems...))
	}
	return nil
}

func scratchHome(ctx context.Context, options runtime.Options, dir string) (runtime.Options, error) {
	theirs, state, err := config.Open(options.Home, options.Config)
	if err != nil {
		return options, err
	}
	options.Home, options.Config, options.Cache = dir, "", theirs.Cache
	ours, err := config.Locate(dir, "")
	if err != nil {
		return options, err
	}
	return options, ours.Update(ctx, func(own *config.State) error {
		profile := state.Config.Sandboxes[config.DefaultSandbox]
		own.Config.Sandboxes = map[string]config.Sandbox{config.DefaultSandbox: {Engine: profile.Engine, Image: profile.Image, Runtime: profile.Runtime}}
		own.Config.Offline, own.Lock.Images = state.Config.Offline, state.Lock.Images
		return nil
	})
}

// install installs the plugin in dir with the suite's settings and secrets, and returns the plugin's name.
func (s *Suite) install(ctx context.Context, options runtime.Options, dir string) (string, error) {
	installer, err := install.Open(options)
	if err != nil {
		return "", err
	}
	defer installer.Close()
	plan, err := installer.PlanAdd(ctx, dir, install.Choices{Settings: s.Settings})
	if strings.Contains(hint.Of(err), "--set") {
		err = hint.With(err, "give it under `settings:` in %s", File)
	}
	if err != nil {
		return "", err
	}
	granted := plan.Entry.Grants.Secrets
	for _, name := range slices.Sorted(maps.Keys(s.Secrets)) {
		i := slices.IndexFunc(granted, func(secret plugins.Secret) bool { return secret.Name == name })
		if i < 0 {
			return "", hint.With(fmt.Errorf("%s gives the secret %s, which the plugin does not ask for", File, name), "add it to capabilities.secrets in %s", plugins.ManifestFile)
		}
		if err := installer.SetSecret(ctx, name, []byte(s.Secrets[name]), granted[i].Hosts); err != nil {
			return "", err
		}
	}
	return plan.Name, installer.Apply(ctx, plan)
}

func (c testCase) run(ctx context.Context, harness *runtime.Harness, plugin, workspace string) ([]string, error) {
	if err := os.Mkdir(workspace, 0o755); err != nil {
		return nil, err
	}
	for name, content := range c.Files {
		name = filepath.Join(workspace, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
			return nil, err
		}
	}
	session, err := harness.Session(ctx, runtime.SessionOptions{Folder: workspace})
	if err != nil {
		return nil, err
	}
	result, err := session.Call(ctx, runtime.Request{Name: plugin + "/" + c.Tool, Arguments: c.Arguments})
	if errors.Is(err, runtime.ErrNotFound) {
		var names []string
		for _, tool := range session.Tools() {
			if name, ok := strings.CutPrefix(tool.ID, plugin+"/"); ok {
				names = append(names, name)
			}
		}
		return []string{fmt.Sprintf("the plugin has no tool %q; it has: %s", c.Tool, strings.Join(names, ", "))}, session.Close()
	} else if err != nil {
		return nil, err
	}
	return c.Expect.problems(result, workspace), session.Close()
}

func (e expectation) problems(result *runtime.Result, workspace string) (problems []string) {
	problem := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	text := result.Text()
	if result.IsError && !e.Error {
		return []string{"the tool failed: " + text}
	} else if e.Error && !result.IsError {
		return []string{fmt.Sprintf("the tool should have failed, and gave %.2000q", text)}
	}
	// Ignore a final newline, which a YAML block adds without its author meaning to.
	if e.Text != nil && strings.TrimSuffix(*e.Text, "\n") != strings.TrimSuffix(text, "\n") {
		problem("the text is %.2000q\nnot %.2000q", text, *e.Text)
	}
	for _, part := range e.Contains {
		if !strings.Contains(text, part) {
			problem("%q is not in the text %.2000q", part, text)
		}
	}
	if len(e.Structured) > 0 && !containsJSON(decoded(result.Structured), decoded(e.Structured)) {
		problem("the structured result is %.2000s\nwhich does not have %s", cmp.Or(string(result.Structured), "absent"), e.Structured)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Files)) {
		if content, err := readIn(workspace, name); err != nil {
			problem("cannot read %s: %v", name, err)
		} else if content != e.Files[name] {
			problem("%s holds %.2000q\nnot %.2000q", name, content, e.Files[name])
		}
	}
	return problems
}

// readIn reads a file in the workspace. It does not follow a link that leads out of the workspace.
func readIn(workspace, name string) (string, error) {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return "", err
	}
	defer root.Close()
	content, err := root.ReadFile(name)
	return string(content), err
}

func decoded(data []byte) (value any) {
	_ = plainjson.Decode(data, &value) // invalid JSON gives nil, which does not match an expected object or value
	return value
}

// containsJSON reports whether got equals want, except that the objects in got may have further keys.
func containsJSON(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for key, value := range want {
			field, present := object[key]
			ok = ok && present && containsJSON(field, value)
		}
		return ok
	case []any:
		array, ok := got.([]any)
		return ok && slices.EqualFunc(array, want, containsJSON)
	case json.Number:
		number, _ := got.(json.Number)
		a, aOK := new(big.Float).SetPrec(256).SetString(string(number))
		b, bOK := new(big.Float).SetPrec(256).SetString(string(want))
		return aOK && bOK && a.Cmp(b) == 0
	}
	return reflect.DeepEqual(got, want)
}

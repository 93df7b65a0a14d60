// Package pypi installs a Python package and its dependencies into a folder. None of their code runs outside a sandbox.
//
// pip does the work, in a sandbox whose only address is a mirror of the user's indexes inside halter. The mirror holds
// the logins, and hides the files that are too new or that a lock rules out. install.py then makes the folder the same
// for the same files and interpreter, and compiles it to bytecode.
package pypi

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/x509"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/halter/halter/internal/build/interpreter"
	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

// This release of pip installs every server, so that the sandbox needs no pip and the result does not depend on it.
// scripts/clients fetches the same release for the tests.
const (
	pipWheel = "pip-26.3.1-py3-none-any.whl"
	pipHash  = "5a08f47025d7d2502ca1434017098ba9ad26ab253cbfde8065aa4accc0d22afb"
)

const (
	// scratch is the folder below /package in which halter and install.py exchange files. It is removed afterwards.
	scratch   = ".install"
	maxReport = 16 << 20
)

//go:embed install.py
var installScript string

// A Client installs packages from the indexes that pip's and uv's settings name.
type Client struct {
	indexes []*url.URL
	before  time.Time
	http    *http.Client
	pages   sync.Map // from a package's name to its *page
}

// NewClient reads the settings. It sends no request. The authorities count unless the settings name others, and nil
// stands for this machine's.
func NewClient(authorities *x509.CertPool) (*Client, error) {
	all, err := loadSettings()
	if err != nil {
		return nil, err
	}
	c := &Client{}
	if c.indexes, err = indexesOf(all); err != nil {
		return nil, err
	} else if c.before, err = cutoff(all); err != nil {
		return nil, err
	}
	t, err := newTransport(all, c.indexes, authorities)
	c.http = &http.Client{Transport: t}
	return c, err
}

// Close ends the client's connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Index returns the host of the index that a package comes from.
func (c *Client) Index(ctx context.Context, name string) (string, error) {
	p, err := c.page(ctx, name)
	if err != nil {
		return "", err
	}
	return p.host, nil
}

// A Request says what to install.
type Request struct {
	Spec Spec
	// Before leaves out what was uploaded later, unless it is zero.
	Before time.Time
	// Locked, if set, holds the packages of an earlier [Tree], which are installed whatever has been published since.
	Locked []plugins.Dependency
}

// A Tree is what an install put in place.
type Tree struct {
	// Root is the package that was asked for. Packages holds it and all the others, sorted by name. The Integrity of
	// each is sha256: and the hash of its wheel or source distribution.
	Root     plugins.Dependency   `json:"-"`
	Packages []plugins.Dependency `json:"packages"`
	// Summary describes the root, and Released is when its file was uploaded, or zero if the index does not say.
	Summary  string    `json:"summary"`
	Released time.Time `json:"-"`
	// Origin is what the root says of its source.
	Origin sbom.Origin `json:"origin"`
	// Sources are the paths of the root's own Python files.
	Sources []string `json:"sources"`
	// Commands are the root's commands, and Scripts tells for every package's command whether Python runs it.
	Commands []string        `json:"commands"`
	Scripts  map[string]bool `json:"scripts"`
}

// Install fills dir, which run's sandboxes must show as /package. If their Python is too old or too new for the
// package, the error is [interpreter.ErrUnsuitable].
func (c *Client) Install(ctx context.Context, run interpreter.Sandbox, dir string, r Request) (*Tree, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	m := &mirror{client: c, before: c.before, locked: map[string]string{}, fail: fail}
	if !r.Before.IsZero() && (m.before.IsZero() || r.Before.Before(m.before)) {
		m.before = r.Before
	}
	var constraints strings.Builder
	for _, d := range r.Locked {
		spec, err := ParseSpec(d.Name + "@" + d.Version)
		if err != nil {
			return nil, hint.With(fmt.Errorf("the recorded Python package %.100q is not valid", d.Name), "restore the lock if it was edited, or else update the plugin")
		}
		m.locked[spec.Name] = strings.TrimPrefix(d.Integrity, "sha256:")
		fmt.Fprintln(&constraints, spec.requirement())
	}
	if err := os.Mkdir(filepath.Join(dir, scratch), 0o755); err != nil {
		return nil, err
	} else if err := errors.Join(c.fetchPip(ctx, dir), interpreter.WriteFile(dir, scratch+"/constraints.txt", constraints.String())); err != nil {
		return nil, err
	}
	index, stop, err := m.serve(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	output, err := run(ctx, interpreter.Command{
		Argv:  []string{interpreter.Python.Program, "-c", installScript, index.String(), r.Spec.requirement()},
		Env:   environment(),
		Hosts: []string{index.Host},
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, pipFailure(r.Spec, strings.ReplaceAll(output, index.String(), ""), err)
	}
	tree, err := c.readReport(ctx, dir, r.Spec.Name)
	if err != nil {
		return nil, fmt.Errorf("cannot tell what pip installed: %w", err)
	}
	return tree, tree.matches(r.Locked)
}

// environment makes /package the place where Python looks for the user's packages and commands.
func environment() map[string]string { return map[string]string{"PYTHONUSERBASE": plugins.FilesFolder} }

// fetchPip puts pip's wheel in the scratch folder. If the index does not have it, the sandbox's own pip is used.
func (c *Client) fetchPip(ctx context.Context, dir string) error {
	p, err := c.page(ctx, "pip")
	if errors.Is(err, errNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	j := slices.IndexFunc(p.files, func(f file) bool { return f.Name == pipWheel })
	if j < 0 {
		return nil
	}
	var wheel bytes.Buffer
	if err := c.download(ctx, p.files[j], &wheel); err != nil {
		return err
	} else if fmt.Sprintf("%x", sha256.Sum256(wheel.Bytes())) != pipHash {
		return hint.With(fmt.Errorf("%s from %s does not have the hash that halter expects", pipWheel, p.host), "try again, and tell the index's operator if this repeats")
	}
	return interpreter.WriteFile(dir, scratch+"/pip.whl", wheel.String())
}

// pipFailure words the failure of an install command, with the last lines that it printed.
func pipFailure(spec Spec, output string, err error) error {
	if output = strings.TrimSpace(output); output == "" {
		return err
	}
	failure := fmt.Errorf("cannot install %s: %w\n%s", spec, err, output)
	switch lower := strings.ToLower(output); {
	case strings.Contains(lower, "a different python"):
		return fmt.Errorf("%w: %w", interpreter.ErrUnsuitable, failure)
	case strings.Contains(lower, "do not match the hashes"):
		return hint.With(failure, "the file was damaged or changed on the way; try again, and tell the index's operator if this repeats")
	case strings.Contains(lower, "no module named pip"):
		return hint.With(failure, "neither the index nor the sandbox has pip; add %s to the index, or pip to the sandbox's image", pipWheel)
	case strings.Contains(lower, "no matching distribution"):
		return hint.With(failure, "choose another version; a private package also needs its index in pip's or uv's settings")
	}
	return hint.Default(failure, "choose another version; a package that compiles code needs a sandbox image with a compiler and Python's headers")
}

// readReport reads and removes what install.py left in the scratch folder.
func (c *Client) readReport(ctx context.Context, dir, name string) (*Tree, error) {
	data, err := interpreter.ReadFile(dir, scratch+"/tree.json", maxReport)
	if err != nil {
		return nil, err
	}
	t := &Tree{}
	if err := errors.Join(json.Unmarshal(data, t), os.RemoveAll(filepath.Join(dir, scratch))); err != nil {
		return nil, err
	}
	// Code from a source distribution could have written the report, so its hashes must be ones that the index lists.
	for _, d := range t.Packages {
		if spec, err := ParseSpec(d.Name + "@" + d.Version); err != nil || spec.Name != d.Name {
			return nil, fmt.Errorf("%.100q is not a package and its version", d.Name+" "+d.Version)
		}
		p, err := c.page(ctx, d.Name)
		if err != nil {
			return nil, err
		}
		j := slices.IndexFunc(p.files, func(f file) bool { return "sha256:"+f.Hashes["sha256"] == d.Integrity })
		if j < 0 && !slices.ContainsFunc(p.files, func(f file) bool { return f.Hashes["sha256"] == "" }) {
			return nil, fmt.Errorf("%s has no file of %s with the hash %.80q", p.host, d.Name, d.Integrity)
		} else if d.Name != name {
			continue
		}
		if t.Root, t.Origin.License = d, d.License; j >= 0 {
			t.Released = p.files[j].uploaded()
		}
	}
	if t.Root.Name == "" {
		return nil, fmt.Errorf("%s is not among the packages", name)
	}
	return t, nil
}

// matches returns an error unless the tree has exactly the locked files, or nothing is locked.
func (t *Tree) matches(locked []plugins.Dependency) error {
	for _, d := range t.Packages {
		if len(locked) > 0 && !slices.ContainsFunc(locked, func(l plugins.Dependency) bool { return l.Name == d.Name && l.Integrity == d.Integrity }) {
			return hint.With(fmt.Errorf("the index gives a file of %s %s that the lock does not have", d.Name, d.Version),
				"the lock may be for another platform; update the plugin to lock the files for this one")
		}
	}
	return nil
}

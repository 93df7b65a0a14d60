package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/message/beyondwasm"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

// These are how long a server may take to start and to answer, unless its entry has a timeout of its own.
const (
	startTimeout        = 15 * time.Second
	processStartTimeout = 45 * time.Second
)

// A launch is a server that is ready to be listed.
type launch struct {
	module []byte
	// folder holds the installed files of a server that runs in a sandbox, if it has any.
	folder   string
	manifest *plugins.Manifest
	server   *plugins.Server
	// variables are those that its code mentions, if that is known.
	variables []string
}

var (
	// errDidNotStart marks the failure of a server for which no variable seems to be missing.
	errDidNotStart = errors.New("did not start")
	// errLacksVariables marks the failure of a server that needs variables which the person has not given.
	errLacksVariables = errors.New("did not start")
)

// start lists a server into c. If the server will not start without some variables, it gets them and tries again.
func (i *Installer) start(ctx context.Context, c *Candidate, l launch, r *recipe) error {
	if err := i.readRevealed(ctx, r); err != nil {
		return err
	}
	for {
		for _, secret := range r.Grants.Secrets {
			if _, both := r.Settings[secret.Name]; both {
				return hint.With(fmt.Errorf("%s is both a setting and a secret", secret.Name), "keep one of them, in the flags and in halter.yaml")
			}
		}
		description, err := i.list(ctx, l, r, nil)
		switch {
		case err == nil:
			c.Package, c.Imports = description.Package, description.Imports
			r.askAsCatalogSays(c)
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, runtime.ErrSecretInListing):
			return fmt.Errorf("%s: %w", c.Source, err)
		}
		failure := fmt.Errorf("%s %w: %w", c.Source, errDidNotStart, err)
		if errors.Is(err, runtime.ErrTimeout) {
			return hint.With(failure, "check in its documentation whether it needs an argument to speak MCP on stdio, such as `-- --stdio`; a server has no network while it is listed")
		}
		missing := i.missingVariables(ctx, l, r, err.Error())
		if len(missing) == 0 && beyondwasm.In(err.Error()) {
			return hint.With(failure, beyondwasm.Advice)
		} else if len(missing) == 0 {
			return hint.Default(failure, "%s", i.startAdvice(ctx, r, err.Error()))
		}
		if err := i.supply(ctx, r, l.server, missing, fmt.Errorf("%s %w: %w", c.Source, errLacksVariables, err)); err != nil {
			return err
		}
	}
}

// list asks a server for its listings. The names in more are set to placeholders, beside the recipe's variables.
func (i *Installer) list(ctx context.Context, l launch, r *recipe, more []string) (*runtime.Description, error) {
	_, end := i.Progress("starting")
	defer end()
	trial := runtime.Trial{Settings: r.Settings, Secrets: slices.Clone(more), Revealed: r.revealed, Limits: r.Limits.Or(plugins.Limits{Timeout: plugins.Duration(startTimeout)})}
	for _, secret := range r.Grants.Secrets {
		trial.Secrets = append(trial.Secrets, secret.Name)
	}
	if !isImage(l.manifest, l.server) {
		trial.Folders = foldersNamed(l.server, r.Settings)
	}
	for _, grant := range r.Grants.Files {
		trial.Folders = append(trial.Folders, grant.Path)
	}
	if l.server.Process != nil {
		trial.Limits = r.Limits.Or(plugins.Limits{Timeout: plugins.Duration(processStartTimeout)})
		return i.harness.DescribeProcess(ctx, l.server.Process, l.folder, l.manifest, trial)
	}
	return i.harness.DescribeServer(ctx, l.module, l.manifest, trial)
}

// isImage reports whether a server runs in an image of its own. A path among its arguments may be a part of that
// image, which an empty folder must not cover.
func isImage(manifest *plugins.Manifest, server *plugins.Server) bool {
	return server.Process != nil && manifest.Image != "" && len(server.Tree) == 0
}

// foldersNamed returns the folders that a server's arguments and settings name, as the server would see them. For a
// name that looks like a file's, that is the folder around it. It does not look at the disk, so that a listing is the
// same on every machine.
func foldersNamed(server *plugins.Server, settings map[string]string) (folders []string) {
	for _, word := range slices.AppendSeq(slices.Clone(server.Command[1:]), maps.Values(settings)) {
		if _, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(word, "-") {
			word = value
		}
		if word == "." || strings.HasPrefix(word, "./") {
			word = path.Join("/workspace", word)
		}
		if slices.Contains([]string{".json", ".jsonl", ".yaml", ".yml", ".toml", ".txt", ".db", ".sqlite", ".log", ".pem", ".env"}, path.Ext(word)) {
			word = path.Dir(word)
		}
		if path.IsAbs(word) && path.Clean(word) != "/" {
			folders = append(folders, path.Clean(word))
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// checkServer starts a server that came as a built package, with the variables that it will have here.
func (i *Installer) checkServer(ctx context.Context, c *Candidate, r *recipe) (err error) {
	recorded := c.Package
	server := recorded.Server
	var missing []Variable
	for _, name := range server.Variables() {
		if !r.has(name) {
			missing = append(missing, Variable{Name: name, Secret: slices.Contains(server.Secrets, name)})
		}
	}
	if len(missing) > 0 {
		if err := i.supply(ctx, r, server, missing, fmt.Errorf("%s was built with variables that are not set here", c.Source)); err != nil {
			return err
		}
	}
	here, l := &Candidate{Source: c.Source}, launch{module: c.Artifact.Module, manifest: &recorded.Manifest, server: server}
	if c.Artifact.HasTree() {
		if l.folder, err = c.Artifact.UnpackTree(ctx, i.home.Trees()); err != nil {
			return err
		}
	}
	if err := i.start(ctx, here, l, r); err != nil {
		return err
	}
	if differences := listingChanges(recorded, here.Package); len(differences) > 0 {
		c.unpackaged = append(c.unpackaged, "with your settings the server lists other things than its package records, such as "+differences[0].Subject+"; halter serves the recorded listing")
	}
	return nil
}

// serverNotes says how to grant what a server is likely to need.
func serverNotes(p *Plan) (notes []string) {
	server, grants := p.Package.Server, p.Entry.Grants
	if server == nil || server.Remote != nil {
		return nil
	}
	if len(server.Mentions) > 0 && len(grants.Hosts) == 0 {
		notes = append(notes, fmt.Sprintf("the hosts that it mentions are not granted; for each that it should reach: halter grant %s --host HOST", p.Name))
	}
	return append(notes, folderNotes(p)...)
}

// folderNotes says how to grant each folder that a server is given and cannot see.
func folderNotes(p *Plan) (notes []string) {
	for _, folder := range foldersNamed(p.Package.Server, p.Entry.Settings) {
		grant := folder + ":read"
		if grantOver(p.Entry.Grants.Files, folder) != nil {
			continue
		} else if !memoryfile.Within(folder, "/workspace") {
			if info, err := os.Stat(folder); err != nil || !info.IsDir() {
				continue
			}
			grant = folder + "=" + grant
		}
		notes = append(notes, fmt.Sprintf("it is given the folder %s, which is not granted; to let it read there: halter grant %s --files %s", printable.Word(folder), p.Name, printable.Word(grant)))
	}
	return notes
}

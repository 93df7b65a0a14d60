package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/halter/halter/internal/admin/importer"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
)

// An ImportPlan says what importing the config of another plugin host would do.
type ImportPlan struct {
	Plans []*Plan
	// Failures say why the remaining plugins cannot be installed. Importing again retries them.
	Failures []error
	// Notes say what could not be carried over.
	Notes []string

	secrets []importer.Secret
}

// PlanImport fetches the plugins of a hyper-mcp config or an Extism manifest. A plugin that is already
// installed stays as it is, so that importing again does not undo the person's later choices.
func (i *Installer) PlanImport(ctx context.Context, theirs *importer.Config, unsigned bool) (*ImportPlan, error) {
	all := &ImportPlan{}
	for _, note := range theirs.Notes {
		all.Notes = append(all.Notes, note.String())
	}
	for _, plugin := range theirs.Plugins {
		if ours, ok := i.state.Config.Plugins[plugin.Name]; ok && trust.Repository(ours.Source) == trust.Repository(plugin.Source) {
			all.Notes = append(all.Notes, plugin.Name+" is installed already, and stays as it is")
		} else if err := i.planImported(ctx, all, plugin, unsigned); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			all.Failures = append(all.Failures, fmt.Errorf("%s is left out: %w", plugin.Name, err))
		}
	}
	return all, nil
}

func (i *Installer) planImported(ctx context.Context, all *ImportPlan, plugin importer.Plugin, unsigned bool) error {
	source, err := canonical(plugin.Source)
	if err != nil {
		return err
	}
	if other, taken := i.sameNameIgnoringCase(plugin.Name); taken {
		return hint.With(fmt.Errorf("a plugin named %s is already installed, from %s", other, i.state.Config.Plugins[other].Source),
			"rename it in the file, or make room: halter remove %s", other)
	}
	c, err := i.fetchAndVet(ctx, "", source, &recipe{}, unsigned)
	if err != nil {
		return err
	} else if err := plugin.Verify(c.Artifact.Module); err != nil {
		return err
	}
	p := &Plan{Candidate: c, Name: plugin.Name, Entry: plugin.Plugin}
	if err := p.configure(nil); err != nil {
		return err
	}
	p.Entry.Source = source
	// The other host let every plugin change its tools, so a bare module is granted what it asks for.
	if c.Artifact.Metadata == nil {
		p.Entry.Grants = with(p.Entry.Grants, p.Asked)
	}
	p.Widened, p.Notes = p.Entry.Grants, append(p.Notes, i.home.HomeWarnings(p.Entry.Grants)...)
	unset := p.Entry.Grants
	unset.Secrets = slices.Clone(unset.Secrets)
	for _, secret := range plugin.Secrets {
		known, err := i.vault.Find(ctx, i.state.Config.Secrets, secret.Name)
		switch {
		case err != nil:
			return err
		case known != nil:
			p.Notes = append(p.Notes, fmt.Sprintf("the secret %s exists already, and keeps its value and its hosts", secret.Name))
		case secret.Value() != "" && len(secret.Hosts) > 0:
			all.secrets = append(all.secrets, secret)
			unset.Secrets = slices.DeleteFunc(unset.Secrets, storedAs(secret.Name))
		}
	}
	notes, err := i.unsetSecrets(ctx, unset)
	if err = cmp.Or(err, i.checkGrants(p.Entry.Grants)); err == nil {
		p.Notes, all.Plans = append(p.Notes, notes...), append(all.Plans, p)
	}
	return err
}

// ApplyImport installs the plugins, and stores the credentials that were in the file.
func (i *Installer) ApplyImport(ctx context.Context, all *ImportPlan) error {
	var steps []step
	for _, secret := range all.secrets {
		steps = append(steps, step{
			do:   func() error { return i.storeSecret(ctx, secret.Name, []byte(secret.Value()), secret.Hosts) },
			undo: func() { _, _ = i.deleteSecret(context.WithoutCancel(ctx), secret.Name) },
		})
	}
	return i.apply(ctx, all.Plans, func(*config.State) error { return nil }, steps...)
}

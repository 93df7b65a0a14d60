package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/plugins"
)

// settleGrants decides the plan's grants. It keeps what the person chose before, drops what the package no longer
// asks for, and adds what it newly asks for. If the person named grants of some kind, such as hosts, those replace
// all others of that kind.
func (i *Installer) settleGrants(ctx context.Context, p *Plan, askedBefore, named plugins.Capabilities) error {
	had := p.Entry.Grants
	stillAsked := without(had, had.Beyond(p.Asked))
	kept := without(had, without(without(had, had.Beyond(askedBefore)), stillAsked))
	p.Widened = p.Asked.Beyond(askedBefore).Beyond(kept)
	for _, asked := range p.Asked.Secrets { // A secret that is now asked for with fewer hosts or places stays, with those.
		if only := (plugins.Capabilities{Secrets: []plugins.Secret{asked}}); only.Beyond(had).IsZero() && !slices.ContainsFunc(kept.Secrets, sameName(asked)) {
			kept = with(kept, only)
		}
	}
	if len(named.Hosts) > 0 {
		kept.Hosts, p.Widened.Hosts = nil, nil
	}
	if len(named.Files) > 0 {
		kept.Files, p.Widened.Files = nil, nil
	}
	if len(named.Secrets) > 0 {
		kept.Secrets, p.Widened.Secrets = nil, nil
	}
	if len(named.Allow) > 0 {
		kept.Allow, p.Widened.Allow = nil, nil
	}
	var secrets, regranted []plugins.Secret
	for _, asked := range p.Widened.Secrets {
		grant := asked
		if j := slices.IndexFunc(had.Secrets, sameName(asked)); j >= 0 {
			asked.Use, grant = had.Secrets[j].Use, carriedOver(asked, had.Secrets[j], askedBefore)
		}
		stored, err := i.vault.Find(ctx, i.state.Config.Secrets, asked.Stored())
		if err != nil {
			return err
		}
		// A package must not be able to send a stored secret to a new host just by knowing the secret's name.
		if stored != nil && !hosts.Cover(stored.Hosts, asked.Hosts...) {
			p.Notes = append(p.Notes, fmt.Sprintf("the secret %s is not granted: the package asks to send it to %s, and it is bound to %s. To give the plugin another one: halter grant %s --secret %[1]s=OTHER@%[5]s",
				asked.Name, strings.Join(asked.Hosts, ", "), cmp.Or(strings.Join(stored.Hosts, ", "), "no host"), p.Name, printable.Word(strings.Join(asked.Hosts, ","))))
			continue
		}
		secrets, regranted = append(secrets, asked), append(regranted, grant)
	}
	p.Widened.Secrets = secrets
	kept = with(with(kept, p.Widened), plugins.Capabilities{Secrets: regranted})
	p.Entry.Grants = with(kept, with(completed(named, plugins.Capabilities{}, p.Asked), p.answers.grants))
	p.settleReveals(named)
	unset := p.Entry.Grants
	unset.Secrets = slices.DeleteFunc(slices.Clone(unset.Secrets), func(s plugins.Secret) bool { return p.answers.secrets[s.Stored()].Value != "" })
	notes, err := i.unsetSecrets(ctx, unset)
	p.Notes = append(p.Notes, notes...)
	return err
}

// unsetSecrets says how to set each granted secret that has no value for everyone.
func (i *Installer) unsetSecrets(ctx context.Context, grants plugins.Capabilities) (notes []string, err error) {
	for _, secret := range grants.Secrets {
		stored, err := i.vault.Find(ctx, i.state.Config.Secrets, secret.Stored())
		if err != nil {
			return nil, err
		}
		if stored != nil {
			continue
		}
		owners, err := i.OwnersOf(ctx, secret.Stored())
		if err != nil {
			return nil, err
		}
		state := "is not set yet"
		if len(owners) > 0 {
			state = "is set only for " + strings.Join(owners, ", ") + "; to set it for another user"
		}
		notes = append(notes, fmt.Sprintf("the secret %s %s: %s", secret.Stored(), state, i.vault.SetCommand(ctx, i.state.Config, secret.Stored(), secret.Hosts)))
	}
	return notes, nil
}

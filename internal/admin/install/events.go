package install

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/plugins"
)

func (i *Installer) record(ctx context.Context, records []store.Record, outcome store.Outcome) error {
	for j := range records {
		records[j].Outcome, records[j].Duration = outcome, time.Since(records[j].Time)
	}
	return i.db.Append(ctx, records...)
}

// differences returns an audit event for each thing that a change did. The events hold no setting's value.
func differences(before, after *config.State) (events []store.Record) {
	add := func(event, plugin, detail string) {
		r := store.Event(event, detail)
		r.Tool, r.Digest = plugin, cmp.Or(after.Lock.Plugins[plugin].Digest, before.Lock.Plugins[plugin].Digest)
		events = append(events, r)
	}
	regranted := func(plugin, prefix string, old, now plugins.Capabilities) {
		if less := old.Beyond(now); !less.IsZero() {
			add("revoke", plugin, prefix+strings.Join(less.Lines(), "; "))
		}
		if more := now.Beyond(old); !more.IsZero() {
			add("grant", plugin, prefix+strings.Join(more.Lines(), "; "))
		}
	}
	if after.Lock.Bundle != before.Lock.Bundle {
		add("bundle import", "", fmt.Sprint("number ", after.Lock.Bundle))
	}
	for _, name := range keysOf(before.Config.Plugins, after.Config.Plugins) {
		old, had := before.Config.Plugins[name]
		now, has := after.Config.Plugins[name]
		source := now.Source + ", unsigned"
		if signers := after.Lock.Plugins[name].Signers; len(signers) > 0 {
			source = now.Source + ", signed by " + strings.Join(signers, ", ")
		}
		switch {
		case !has:
			add("remove", name, old.Source)
			continue
		case !had:
			add("install", name, source)
		case isRollback(before.Lock.Plugins[name], after.Lock.Plugins[name]):
			add("rollback", name, source)
		case !reflect.DeepEqual(before.Lock.Plugins[name], after.Lock.Plugins[name]):
			add("update", name, source)
		}
		if changed := changedKeys(old.Settings, now.Settings); len(changed) > 0 {
			add("configure", name, "settings "+strings.Join(changed, ", "))
		}
		regranted(name, "", old.Grants, now.Grants)
	}
	for _, name := range keysOf(before.Config.Sandboxes, after.Config.Sandboxes) {
		old, now := before.Config.Sandboxes[name], after.Config.Sandboxes[name]
		if old.Image != now.Image {
			add("configure", "", "sandbox "+name+": image "+now.Image)
		}
		if old.Git != now.Git {
			event := "grant"
			if config.GitIncludes(old.Git, now.Git) {
				event = "revoke"
			}
			add(event, "", "sandbox "+name+": git is now "+cmp.Or(now.Git, "the default"))
		}
		if less := remaining(old.NetworkLines(), now.NetworkLines(), equal); len(less) > 0 {
			add("revoke", "", "sandbox "+name+": "+strings.Join(less, "; "))
		}
		if more := remaining(now.NetworkLines(), old.NetworkLines(), equal); len(more) > 0 {
			add("grant", "", "sandbox "+name+": "+strings.Join(more, "; "))
		}
		regranted("", "sandbox "+name+": ", old.Grants(), now.Grants())
	}
	for _, name := range changedKeys(before.Config.Secrets, after.Config.Secrets) {
		if declared, ok := after.Config.Secrets[name]; ok {
			add("secret set", "", name+" for "+strings.Join(declared.Hosts, ", "))
		} else {
			add("secret remove", "", name)
		}
	}
	for event, entries := range map[string][]config.Trust{"trust add": remaining(after.Config.Trust, before.Config.Trust, equal), "trust remove": remaining(before.Config.Trust, after.Config.Trust, equal)} {
		for _, t := range entries {
			add(event, "", cmp.Or(t.Key, t.Identity+" of "+t.Issuer)+" for "+t.For)
		}
	}
	for _, digest := range remaining(after.Config.Revoked, before.Config.Revoked, equal) {
		add("trust revoke", "", digest)
	}
	return events
}

func keysOf[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

func changedKeys[V any](a, b map[string]V) []string {
	return slices.DeleteFunc(keysOf(a, b), func(key string) bool { return reflect.DeepEqual(a[key], b[key]) })
}

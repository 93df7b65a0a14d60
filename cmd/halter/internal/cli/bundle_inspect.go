package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/message/suggest"
)

func (a *app) bundleInspect() *cobra.Command {
	var keyFile, sbomOf string
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Verify a bundle and show all that it holds",
		Long:  "Verify a bundle and show all that it holds. It installs nothing, and runs none of the bundle's code.",
		Example: `  halter bundle inspect tools.bundle --key vetter.pub
  halter bundle inspect tools.bundle --sbom github`,
		Args: arguments(1, 1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withInstaller(func(_ context.Context, installer *install.Installer, args []string) error {
		bundle, err := installer.InspectBundle(args[0], keyFile)
		switch {
		case err != nil:
			return err
		case sbomOf != "":
			return printBundledSBOM(bundle, sbomOf)
		case *asJSON:
			return printJSON(bundle)
		}
		showBundleListing(bundle)
		return nil
	})
	cmd.Flags().StringVar(&keyFile, "key", "", "check the bundle against the public key in this `FILE` (default: the keys trusted for bundles)")
	cmd.Flags().StringVar(&sbomOf, "sbom", "", "print only the SBOM of the plugin with this `NAME`")
	return cmd
}

func printBundledSBOM(bundle *install.BundleListing, name string) error {
	var names []string
	for _, p := range bundle.Plugins {
		if names = append(names, p.Name); p.Name == name {
			return printSBOM(p.Candidate)
		}
	}
	return hint.With(fmt.Errorf("the bundle has no plugin named %.60q", name), "%s", suggest.Or(name, names, "leave --sbom out to see its plugins"))
}

func showBundleListing(bundle *install.BundleListing) {
	s := sheet{os.Stdout}
	fmt.Fprintln(s, "bundle number", bundle.Number)
	s.field("signer", bundle.Signer)
	s.field("note", bundle.Refusal)
	s.field("image", bundle.Images...)
	for _, name := range slices.Sorted(maps.Keys(bundle.Profiles)) {
		s.field("sandbox", name+" uses "+bundle.Profiles[name])
	}
	s.field("revokes", bundle.Revoked...)
	for _, p := range bundle.Plugins {
		fmt.Fprintln(s, printable.Line(strings.TrimSpace(p.Name+" "+p.Version)))
		s.field("source", p.Source)
		if p.Contents != nil {
			s.claims(p.Contents.Origin)
		}
		s.field("digest", p.Digest)
		s.field("signer", p.Signers...)
		s.field("tools", strings.Join(p.Tools, ", "))
		s.field("granted", capabilityLines(p.Grants)...)
		for _, name := range slices.Sorted(maps.Keys(p.Settings)) {
			s.field("setting", name+"="+p.Settings[name])
		}
		for _, attestation := range p.Attestations {
			s.field("attached", attestation.Type+" "+attestation.Digest)
		}
		s.dependencies(p.Contents)
	}
}

package shells

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/network/places"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/sandbox/gitcopy"
)

// gitConfig returns the settings that git has in the sandbox of Bash: the user's name, and a password for each host that
// has a secret. Nothing else of the user's config enters the sandbox, since it may hold tokens.
func (s *Shells) gitConfig(ctx context.Context, key Key, spec sandbox.Spec) string {
	text := s.gitPasswords(ctx, key)
	if spec.RealPath != "" && (spec.GitCommit || spec.Protected.GitWrite) {
		text += gitIdentity(ctx, spec.RealPath)
	}
	return text
}

// gitIdentity asks the host's git, because a conditional include can give each folder another identity.
func gitIdentity(ctx context.Context, folder string) (text string) {
	program, err := gitcopy.Program(folder)
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// Without git or an identity there is no output, and git in the sandbox says what is missing.
	out, _ := exec.CommandContext(ctx, program, "-C", folder, "config", "-z", "--get-regexp", `^user\.(name|email)$`).Output()
	for setting := range strings.SplitSeq(string(out), "\x00") {
		if key, value, ok := strings.Cut(setting, "\n"); ok && len(value) <= 1000 {
			text += fmt.Sprintf("[user]\n%s = %s\n", strings.TrimPrefix(key, "user."), gitQuote(value))
		}
	}
	return text
}

// gitPasswords makes git answer a host with the placeholder of the first granted secret that may go there. A secret that
// is not set comes last, for every granted host, so that the denial can say how to set it.
func (s *Shells) gitPasswords(ctx context.Context, key Key) string {
	set := s.Newest()
	profile := set.Config.Sandboxes[key.Workspace.Profile]
	var first, last string
	for _, granted := range profile.Secrets {
		if !slices.ContainsFunc(granted.Places(), func(place string) bool { return strings.EqualFold(place, places.Default) }) {
			continue
		}
		hosts, text := granted.Hosts, &first
		if len(hosts) == 0 {
			hosts, text = profile.Hosts, &last
			owner := secrets.Owner{Tenant: key.User.Tenant, User: key.User.Name}
			if secret, err := s.options.Issuer.Vault.FindFor(ctx, set.Config.Secrets, owner, granted.Stored()); err == nil && secret != nil {
				hosts, text = secret.Hosts, &first
			}
		}
		for _, host := range hosts {
			section := "credential " + gitQuote("https://"+host)
			if host == "*" {
				section = "credential"
			}
			// A user name in the remote's address overrides this one.
			*text += fmt.Sprintf("[%s]\nusername = x-access-token\nhelper = %s\n", section, gitQuote("!echo password="+secrets.Placeholder(granted.Name)+" #"))
		}
	}
	return first + last
}

func gitQuote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
}

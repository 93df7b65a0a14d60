package install

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/beyondwasm"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

// maxAsked bounds the variables that halter finds out by itself for one server.
const maxAsked = 8

// A Variable is an environment variable that a server needs.
type Variable struct {
	Name   string
	Secret bool
	// Stored holds the hosts of the stored secret of that name. It is nil if there is no such secret.
	Stored []string
	// Mentions are the hosts that the server's code mentions.
	Mentions []string
	// Hosts are where the secret goes, if that is known. Only its value is then asked for.
	Hosts []string
}

// An Answer is what a person gives for a [Variable].
type Answer struct {
	// Value is empty for a secret that is stored already, or that will be set later.
	Value string
	// Hosts are where a secret may be sent. The plugin is granted them too.
	Hosts []string
}

// answers holds what the person's answers add to a plan.
type answers struct {
	settings map[string]string
	grants   plugins.Capabilities
	secrets  map[string]Answer // to be stored when the plan is applied
}

func (r *recipe) has(variable string) bool {
	_, set := r.Settings[variable]
	return set || slices.ContainsFunc(r.Grants.Secrets, sameName(plugins.Secret{Name: variable}))
}

// supply adds missing variables to a recipe, by asking for them. If nobody can be asked, it returns failure with the
// flags to use. A build that installs nothing needs only a placeholder for a secret.
func (i *Installer) supply(ctx context.Context, r *recipe, server *plugins.Server, missing []Variable, failure error) error {
	canAsk := r.installing && i.Ask != nil
	if !canAsk && (r.installing || slices.ContainsFunc(missing, func(v Variable) bool { return !v.Secret })) {
		return hint.With(failure, "%s", variableFlags(missing, server.Mentions, r))
	}
	for _, v := range missing {
		var answer Answer
		if canAsk {
			stored, err := i.vault.Find(ctx, i.state.Config.Secrets, v.Name)
			if v.Mentions = server.Mentions; stored != nil {
				v.Secret, v.Stored = true, append([]string{}, stored.Hosts...)
			}
			if err == nil {
				answer, err = i.Ask(ctx, v)
			}
			if err != nil {
				return err
			}
		}
		if !v.Secret {
			r.Settings = overlaid(r.Settings, map[string]string{v.Name: answer.Value})
			r.answers.settings = overlaid(r.answers.settings, map[string]string{v.Name: answer.Value})
			continue
		}
		grant := plugins.Capabilities{Hosts: answer.Hosts, Secrets: []plugins.Secret{{Name: v.Name, Hosts: answer.Hosts}}}
		r.Grants, r.answers.grants = with(r.Grants, grant), with(r.answers.grants, grant)
		if answer.Value != "" {
			r.answers.secrets = overlaid(r.answers.secrets, map[string]Answer{v.Name: answer})
		}
	}
	return nil
}

// variableFlags returns the hint that names the flags for some variables.
func variableFlags(missing []Variable, mentions []string, r *recipe) string {
	var flags []string
	for _, v := range missing {
		switch {
		case !v.Secret:
			flags = append(flags, "--set "+v.Name+"=VALUE")
		case r.installing:
			flags = append(flags, "--secret "+v.Name+"@HOST")
		default:
			flags = append(flags, "--secret "+v.Name)
		}
	}
	text := "run the command again with " + strings.Join(flags, " ")
	if len(r.Args) > 0 {
		text = "run the command again, and before any -- put " + strings.Join(flags, " ")
	}
	if !strings.Contains(text, "@HOST") {
		return text
	}
	text += " --host HOST, where HOST is that of the server's API"
	if len(mentions) > 0 && len(mentions) <= 8 { // A longer list would not help to find it.
		text += "; its code mentions " + printable.Line(strings.Join(mentions, ", "))
	}
	return text
}

// missingVariables finds out which variables a server lacked when it failed with some output. It suspects those that
// the output names, or else the credentials that the server's code mentions, and tests that by starting it again.
func (i *Installer) missingVariables(ctx context.Context, l launch, r *recipe, output string) (missing []Variable) {
	if r.locked.Digest != "" || len(r.answers.settings)+len(r.answers.grants.Secrets) >= maxAsked {
		return nil
	}
	// Python's traceback quotes lines of code, whose constants look like variables.
	output = regexp.MustCompile(`File "[^"\n]*", line \d+.*(\n {4}.*)*`).ReplaceAllString(output, "")
	if l.server.Process != nil && regexp.MustCompile(`\b(Import|ModuleNotFound|Syntax)Error\b|MODULE_NOT_FOUND`).MatchString(output) {
		return nil
	}
	suspects := slices.DeleteFunc(variablesNamed(output, l.variables), r.has)
	named := len(suspects) > 0
	if !named {
		suspects = slices.DeleteFunc(slices.Clone(l.variables), func(name string) bool { return r.has(name) || !isCredential(name) })
	}
	if suspects = suspects[:min(len(suspects), maxAsked)]; len(suspects) == 0 {
		return nil
	}
	starts := func(with []string) bool {
		_, err := i.list(ctx, l, r, with)
		return err == nil
	}
	switch {
	case starts(suspects[:1]): // A server often takes one of several variables, and names the usual one first.
		suspects = suspects[:1]
	case len(suspects) > 1 && starts(suspects):
		for j := len(suspects) - 1; j >= 0 && len(suspects) > 1; j-- {
			if fewer := slices.Delete(slices.Clone(suspects), j, j+1); starts(fewer) {
				suspects = fewer
			}
		}
	case !named || beyondwasm.In(output):
		return nil
	default:
		// A placeholder may not do, as for a URL, or the server may want one more variable after these.
	}
	for _, name := range suspects {
		missing = append(missing, Variable{Name: name, Secret: isCredential(name)})
	}
	return missing
}

// variablesNamed returns the environment variables that a server's output names, in their order. mentioned holds
// those that are known from its code. Any other name counts only if the output says that something is missing.
func variablesNamed(output string, mentioned []string) (names []string) {
	complains := regexp.MustCompile(`(?i)\benv|required|missing|must be|not set|provide`).MatchString(output)
	for _, name := range regexp.MustCompile(`\b[A-Z][A-Z0-9_]{2,127}\b`).FindAllString(output, -1) {
		likely := complains && strings.Contains(name, "_") && !strings.HasPrefix(name, "ERR_") && !strings.HasSuffix(name, "_NOT_FOUND")
		if (likely || slices.Contains(mentioned, name)) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// isCredential guesses from a variable's name whether its value must be kept secret.
func isCredential(name string) bool {
	words := strings.Split(name, "_")
	if slices.Contains([]string{"ID", "URL", "URI", "PATH", "FILE", "DIR", "TYPE", "MODE", "NAME", "HEADER"}, words[len(words)-1]) {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"KEY", "APIKEY", "PAT", "PASS", "PWD", "AUTH", "CREDENTIALS", "COOKIE", "JWT"}, word) ||
			strings.HasSuffix(word, "TOKEN") || strings.HasSuffix(word, "SECRET") || strings.HasSuffix(word, "PASSWORD")
	})
}

func isCredentialFlag(argument string) bool {
	flag, _, _ := strings.Cut(argument, "=")
	return strings.HasPrefix(flag, "--") && isCredential(strings.ToUpper(strings.ReplaceAll(flag[2:], "-", "_")))
}

// storeAnswers returns the steps that store the secrets which the person typed.
func (i *Installer) storeAnswers(ctx context.Context, a answers) (steps []step) {
	for name, answer := range a.secrets {
		steps = append(steps, step{
			do: func() error {
				if err := i.storeSecret(ctx, name, []byte(answer.Value), answer.Hosts); err != nil {
					return fmt.Errorf("cannot store the secret %s: %w", name, err)
				}
				return nil
			},
			undo: func() { _, _ = i.deleteSecret(context.WithoutCancel(ctx), name) },
		})
	}
	return steps
}

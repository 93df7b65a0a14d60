package gitcopy

import (
	"fmt"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/runtime/internal/files"
)

// harmless matches the settings that git needs in order to read a repository. None holds an address or a command.
var harmless = lazyregexp.New(`^(core\.(repositoryformatversion|bare|worktree|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|` +
	`sparsecheckout|sparsecheckoutcone)|extensions\.(objectformat|worktreeconfig)|remote\.fetch|branch\.(remote|merge))$`)

// withoutCredentials keeps only the harmless settings of a config file, since any other can hold a token.
func withoutCredentials(config []byte) []byte {
	kept := []byte("[diff]\n\tignoreSubmodules = all\n") // Their git folders are not shown, as each has a config of its own.
	for s := range files.GitSettings(string(config[:min(len(config), files.MaxGitConfig)])) {
		name := s.Section + "." + s.Key
		if !harmless.MatchString(name) || strings.ContainsAny(s.Value, `"\`) || name == "branch.remote" && !plainName.MatchString(s.Value) {
			continue
		}
		if s.Subsection == "" {
			kept = fmt.Appendf(kept, "[%s]\n\t%s = \"%s\"\n", s.Section, s.Key, s.Value)
		} else if plainName.MatchString(s.Subsection) {
			kept = fmt.Appendf(kept, "[%s \"%s\"]\n\t%s = \"%s\"\n", s.Section, s.Subsection, s.Key, s.Value)
		}
	}
	return kept
}

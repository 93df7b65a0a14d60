package gitssh

import (
	"slices"
	"strings"
	"testing"
)

func TestTheCommandsOfGitAreAllowed(t *testing.T) {
	for _, command := range []string{
		"git-upload-pack 'acme/app.git'", "git-receive-pack '/srv/git/my app.git'", "git-upload-archive '~ada/größe'", "git-upload-pack 'v3/acme/My%20Project/app'",
	} {
		if err := (Request{User: "git", Command: command}).check(); err != nil {
			t.Error(err)
		}
	}
}

// Whatever is allowed is one of git's programs with one quoted argument, which is no option.
func FuzzRequest(f *testing.F) {
	for _, command := range []string{
		"git-upload-pack 'a'", "git-upload-pack 'a'\nid", "git-upload-pack 'a' 'b'", "git-upload-pack '-a'", `git-upload-pack 'a\'`, "git-shell 'a'", "id #git-upload-pack 'a'",
	} {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		if (Request{User: "git", Command: command}).check() != nil {
			return
		}
		parts := strings.Split(command, "'")
		if len(parts) != 3 || !slices.Contains([]string{"git-upload-pack ", "git-receive-pack ", "git-upload-archive "}, parts[0]) ||
			parts[1][0] == '-' || strings.ContainsAny(parts[1], "\\\"`$;&|<>!\r\n\x00") || parts[2] != "" {
			t.Errorf("%q is allowed", command)
		}
	})
}

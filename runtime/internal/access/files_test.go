package access

import (
	"testing"

	"github.com/halter/halter/plugins"
)

func TestOnlyAGrantThatAddsNothingLosesItsMount(t *testing.T) {
	write := func(path string) plugins.Files { return plugins.Files{Path: path, Access: plugins.Write} }
	read := func(path string) plugins.Files { return plugins.Files{Path: path, Access: plugins.Read} }
	note, hostFolder := write("/workspace/a/note"), plugins.Files{Path: "/workspace/a", From: "/srv", Access: plugins.Write}
	for _, c := range []struct {
		all  []plugins.Files // The first is the grant in question.
		want bool
	}{
		{[]plugins.Files{note, write("/workspace")}, true},
		{[]plugins.Files{note, read("/workspace"), write("/workspace/a/")}, true},
		{[]plugins.Files{note, note}, false},
		{[]plugins.Files{note, write("/workspace/a/note/")}, false},
		{[]plugins.Files{note, write("/workspace/a/no")}, false},
		{[]plugins.Files{note, write("/workspace"), read("/workspace/a")}, false},
		{[]plugins.Files{note, write("/workspace"), read(note.Path)}, false},
		{[]plugins.Files{note, hostFolder, write("/workspace/a")}, false},
		{[]plugins.Files{read(note.Path), write("/workspace")}, false},
		{[]plugins.Files{hostFolder, write("/workspace")}, false},
	} {
		if got := writableAnyway(c.all[0], c.all); got != c.want {
			t.Errorf("with %v: got %t", c.all, got)
		}
	}
}

package gate_test

import (
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

func TestACommandThatTheTrailCouldNotShowIsNotRun(t *testing.T) {
	w := newShellWorld(t, "audit: {record: arguments}\n")
	w.configure("secrets: {NOTE: {file: " + w.file("note", "echo declared-deed > f") + "}}")
	w.setSecret("STORED", "echo stored-deed > f")
	s := w.local()
	for _, command := range []string{"echo declared-deed > f", "true; echo stored-deed > f"} {
		has(t, s.fails("Bash", "command", command), "holds the value of a secret", "placeholder")
	}
	is(t, s.ok("Bash", "command", "test -e f || echo absent", "description", "echo stored-deed > f"), "absent")
	testenv.Must(t, s.Close())
	trail := w.trail()
	has(t, trail, `"outcome":"denied"`, "holds the value of a secret", `"command":"[secret NOTE]"`, `"command":"true; [secret STORED]"`)
	lacks(t, trail, "-deed")
}

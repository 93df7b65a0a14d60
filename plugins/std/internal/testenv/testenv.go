// Package testenv finds the real programs that the standard plugins are compared with. It follows
// the root module's package of this name, which this module cannot import.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of an installed program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "the program "+name)
	}
	return path
}

// Missing ends a test that needs something which this machine lacks. In CI that is a failure.
// Elsewhere the test is skipped, and `make test` names it at the end.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s", what)
	}
	if report := os.Getenv("HALTER_TEST_SKIPPED"); report != "" {
		f, err := os.OpenFile(report, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		Must(t, err)
		_, err = fmt.Fprintf(f, "%s needs %s\n", t.Name(), what)
		Must(t, err)
		Must(t, f.Close())
	}
	t.Skipf("this test needs %s", what)
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

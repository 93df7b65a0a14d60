package remoteservers_test

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// clientScenarios are those that each version of MCP requires of a client.
var clientScenarios = map[string][]string{
	"2025-11-25": {"initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"},
	"2026-07-28": {
		"tools_call", "request-metadata", "sep-2322-client-request-state", "http-standard-headers", "http-custom-headers",
		"http-invalid-tool-headers", "json-schema-ref-no-deref",
	},
}

// TestClientConformance has the official suite play each server, with this test's own binary as the client's command.
// It runs alone, since one scenario times a reconnection.
func TestClientConformance(t *testing.T) {
	suite := installed(t, "node", "node_modules/.bin/conformance")
	self, err := os.Executable()
	testenv.Must(t, err)
	allPassed := regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed`)
	for version, scenarios := range clientScenarios {
		for _, scenario := range scenarios {
			t.Run(version+"/"+scenario, func(t *testing.T) {
				cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), suite, "client", "--command", self, "--scenario", scenario, "--spec-version", version, "--timeout", "120000")
				cmd.Dir = t.TempDir()
				cmd.Env = append(os.Environ(), "HOME="+cmd.Dir, "TMPDIR="+cmd.Dir, "NO_COLOR=1", "HALTER_TEST_BINARY="+testenv.Halter(t))
				if out, err := cmd.CombinedOutput(); err != nil || !allPassed.Match(out) {
					t.Errorf("%v\n%s", err, out)
				}
			})
		}
	}
}

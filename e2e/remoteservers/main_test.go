// Package remoteservers_test puts the real binary in front of real remote MCP servers, and of the conformance suite's.
// The tests run in a network namespace that has only loopback.
package remoteservers_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// isolated is set for the copy of the tests that runs in the namespace.
const isolated = "HALTER_TEST_ISOLATED"

func TestMain(m *testing.M) {
	if scenario := os.Getenv(scenarioVariable); strings.HasPrefix(scenario, "auth/") {
		os.Exit(actAsClientWithLogin(scenario, os.Args[len(os.Args)-1]))
	} else if scenario != "" {
		os.Exit(actAsClient(os.Args[len(os.Args)-1]))
	}
	// Whatever a server leaves running ends with the namespace.
	unshare := []string{"--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"}
	if os.Getenv(isolated) != "" || exec.Command("unshare", append(unshare, "ip", "link")...).Run() != nil {
		os.Exit(m.Run())
	}
	cmd := exec.Command("unshare", append(append(unshare, "sh", "-c", `ip link set lo up && "$@"`, "sh"), os.Args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolated+"=1"), os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// installed returns the path of something that scripts/clients installs. It may be run only inside the namespace.
func installed(t *testing.T, kind, path string) string {
	t.Helper()
	if os.Getenv(isolated) == "" {
		testenv.Missing(t, "namespaces of its own")
	}
	return filepath.Join(testenv.Installed(t, kind), path)
}

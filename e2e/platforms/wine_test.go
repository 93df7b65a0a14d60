package platforms

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/halter/halter/internal/build/toolchain"
	"github.com/halter/halter/internal/test/testenv"
)

const (
	// These are where Debian's package wine64 puts its programs.
	wine       = "/usr/lib/wine/wine64"
	wineserver = "/usr/lib/wine/wineserver64"

	// exeVariable names halter.exe for the copy of the test that runs in a network namespace.
	exeVariable = "HALTER_TEST_EXE"

	// Go's runtime draws random bytes from a library that Wine 8 lacks. The linker makes it from this definition alone,
	// which forwards the one function to an older one with the same arguments.
	randomLibrary = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
)

func TestTheWindowsBuildUnderWine(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("this runs Debian's Wine, on Linux for amd64")
	}
	testenv.Program(t, wine)
	if exe := os.Getenv(exeVariable); exe != "" {
		newWineUser(t, exe).work(t)
		return
	}
	testenv.Halter(t) // This stages the parts that the binary embeds.
	// No other test shares these compiled packages, so the compiler is told to hurry.
	program, err := toolchain.Program(t.Context(), filepath.Join(testenv.Root(), "cmd", "halter"), "windows", "amd64", "",
		"GOFLAGS='-gcflags=all=-N -l -dwarf=false'")
	testenv.Must(t, err)
	dir := t.TempDir()
	exe := filepath.Join(dir, "halter.exe")
	testenv.Must(t, os.WriteFile(exe, program, 0o755))

	// The test runs again with only loopback. Wine's server and services end with the namespace.
	self, err := os.Executable()
	testenv.Must(t, err)
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "unshare"), "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc",
		"sh", "-c", `"$0" link set lo up && "$@"`, testenv.Program(t, "ip"), self, "-test.v", "-test.timeout=10m", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), exeVariable+"="+exe, "CI=1")
	t.Log(testenv.Output(t, cmd))
}

// newWineUser sets up a Windows beside exe, whose folder is deleted only after Wine has ended.
func newWineUser(t *testing.T, exe string) *user {
	interfaces, err := net.Interfaces()
	testenv.Must(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("Wine could reach the network through %s", i.Name)
		}
	}
	dir := filepath.Dir(exe)
	prefix := filepath.Join(dir, "windows")
	testenv.Must(t, os.Mkdir(prefix, 0o700))
	env := []string{
		"WINEPREFIX=" + prefix, "WINESERVER=" + wineserver, "WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=",
		"HOME=" + dir, "TMPDIR=" + dir, "USER=" + userName, "LC_ALL=C.UTF-8",
	}
	// Both leave processes running, which would hold a pipe for their output open.
	for _, args := range [][]string{{wineserver, "--persistent"}, {wine, "wineboot", "--init"}} {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Env = env
		if err := cmd.Run(); err != nil {
			t.Fatalf("%s: %v", cmd, err)
		}
	}
	definition := filepath.Join(dir, "random.def")
	testenv.WriteFile(t, definition, randomLibrary)
	testenv.Output(t, exec.CommandContext(t.Context(), testenv.Program(t, "ld"), "-m", "i386pep", "--shared", "--entry=0", definition,
		"-o", filepath.Join(prefix, "drive_c", "windows", "system32", "bcryptprimitives.dll")))

	home := filepath.Join(prefix, "drive_c", "users", userName)
	return &user{
		halter: []string{wine, exe}, env: env, home: home, config: filepath.Join(home, "AppData", "Roaming"),
		homeAsSeen: `C:\users\` + userName, separator: `\`,
	}
}

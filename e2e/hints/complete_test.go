package hints_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// An exception is a hint that no case follows. owner and words select it, as they do for the command follow.
type exception struct{ owner, words, reason string }

const (
	onlyInGo     = "only a Go program that uses package registry sees it, because the CLI gives a hint of its own"
	fullDisk     = "it needs a full disk, on which TestAFullDiskCanBeEmptiedWithHaltersOwnCommands in e2e/cli runs the command"
	vaultRefuses = "the vault refuses such a value before the gateway gets it"
	otherMachine = "it tells how someone else made the file, and is no command for the reader"
)

var exceptions = []exception{
	{"registry.Verify", "halter sign", onlyInGo},
	{"registry.Verify", "halter trust add", onlyInGo},
	{"registry.OpenBundle", "halter trust add", onlyInGo},
	{"registry.CreateBundle", "", onlyInGo},
	{"registry.restoreHint", "", onlyInGo},
	{"registry.errCatalog", "", otherMachine},
	{"wasmartifact.Unpack", "", otherMachine},
	{"connect.arguments", "", "it describes a client's entry, and is no hint"},
	{"cli.leave", "", "it needs a worker process that ends at once although this process could open the same home"},
	{"logins.Guest", "", "it takes 17 different logins of one plugin"},
	{"cli.Run", "", fullDisk},
	{"store.explain", "`halter prune`", fullDisk},
	{"store.explain", "halter audit prune", fullDisk},
	{"egress.swap", "is empty", vaultRefuses},
	{"egress.swap", "line break", vaultRefuses},
	{"sandbox.explain", "--port", "it needs a port that is in use on the machine, which TestTheNetworkOfASandbox in e2e/gate arranges"},
	{"sandbox.admit", "halter sandbox remove", "it comes only after every sandbox has been busy for 30 seconds"},
}

var (
	// lookUp matches a command that only shows something, and has no part that halter fills in.
	lookUp = regexp.MustCompile(`^halter ([a-z]+ )?(list|doctor|tools|audit|export|--help|--print)( --[a-z]+)*$|^halter connect [a-z-]+ --print$`)
	// origin matches the words before a command that is named as the origin of a file or a value, and is not to be run.
	origin = regexp.MustCompile("(file|number) from `$")
	// following matches a line of a script that follows a hint.
	following = regexp.MustCompile(`(?m)^(?:! )?(?:follow|take) (\S+)(?: '([^']*)')?`)
)

func TestEveryHintThatNamesACommandHasACase(t *testing.T) {
	t.Parallel()
	source, followed, excepted := product(t), map[mention]bool{}, map[mention]bool{}
	for file, script := range scripts(t) {
		for _, line := range following.FindAllStringSubmatch(script, -1) {
			m, err := source.find(line[1], line[2])
			if followed[m] = true; err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
	for _, e := range exceptions {
		m, err := source.find(e.owner, e.words)
		if excepted[m] = true; err != nil {
			t.Errorf("an exception is out of date: %v", err)
		} else if followed[m] {
			t.Errorf("%s has a case, so it is not true that %s", m, e.reason)
		}
	}

	// Without a case, a command that shows something must work as typed, and any other must at least exist with its flags.
	commands := map[string]mention{}
	for _, m := range source.mentions {
		switch {
		case followed[m]:
		case lookUp.MatchString(m.command):
			commands[m.command] = m
		case excepted[m] || origin.MatchString(m.before):
			commands[formatVerb.ReplaceAllString(m.command, "x")+" --help"] = m
		default:
			t.Errorf("no script in testdata follows the hint at %s", m)
		}
	}
	testenv.Bwrap(t) // doctor fails without a sandbox engine
	env := newEnvironment(t, t.TempDir())
	for command, m := range commands {
		cmd := exec.Command("sh", "-c", command)
		cmd.Env, cmd.Dir = env, t.TempDir()
		out, err := cmd.CombinedOutput()
		// Help for a command that does not exist is the help of its group.
		if name, _, _ := strings.Cut(command, " -"); err != nil || strings.HasSuffix(command, " --help") && !usageNames(string(out), name) {
			t.Errorf("%s: `%s` failed: %v\n%s", m, command, err, out)
		}
	}
}

// usageNames reports whether a help text is that of a command, which may be followed by arguments.
func usageNames(help, command string) bool {
	usage := regexp.MustCompile(`Usage:\s+(halter(?: [a-z]+)+)`).FindStringSubmatch(help)
	return usage != nil && strings.HasPrefix(command, usage[1]) && !strings.Contains(help, "[command]")
}

package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/egress"
)

// savedFile returns the host's path of the file of output that a result names.
func (r *rig) savedFile(text string) string {
	r.Helper()
	name := regexp.MustCompile(`/outputs/(\w+-\w+\.txt)`).FindStringSubmatch(text)
	if name == nil {
		r.Fatalf("no file of output is named in:\n%.2000s", text)
	}
	if r.target == onKube {
		return r.path("../outputs/" + r.sandbox().spec.key() + "/" + name[1])
	}
	dir, _ := r.sandbox().Outputs()
	return filepath.Join(dir, name[1])
}

func (r *rig) saved(text string) string {
	r.Helper()
	data, err := os.ReadFile(r.savedFile(text))
	testenv.Must(r, err)
	return string(data)
}

// running counts the sandbox's processes that start with these two arguments.
func (r *rig) running(commandLine string) int {
	r.Helper()
	all := r.ok(`for p in /proc/[0-9]*; do { read -rd '' a; read -rd '' b; } < $p/cmdline && echo "<$a $b>"; done 2>/dev/null; true`)
	return strings.Count(all, "<"+commandLine+">")
}

func TestBash(t *testing.T) {
	sharing(t, map[string]func(*rig){
		"output and exit codes": func(r *rig) {
			r.prints("echo one; echo two >&2; echo three", "one\ntwo\nthree")
			r.prints("true", "(no output)")
			r.prints("cat; echo $#", "0")
			if got := r.bash("echo oh; exit 7"); got != (Result{Text: "oh\nExit code 7", Failed: true, Exited: true, ExitCode: 7}) {
				r.Errorf("got %+v", got)
			}
			r.fails("kill -KILL $$", "Exit code 137")
			r.fails("no-such-program", "command not found", "Exit code 127")
			r.prints("set -eux; cd /tmp; cd /workspace; unset PWD", "++ cd /tmp\n++ cd /workspace\n++ unset PWD")
			r.prints(`x=é; echo ${#x}`, "1")
			r.fails("if then", "syntax error", "Exit code 2")
		},
		"the text of a command is left alone": func(r *rig) {
			r.prints("cat <<'END'\n$HOME `x` \"é\" \\\nEND", "$HOME `x` \"é\" \\")
			r.prints("echo a # a comment at the end", "a")
			r.prints("wc -c <<'END'\n"+strings.Repeat("é", 150_000)+"\nEND", "300001")
		},
		"the directory carries over and variables do not": func(r *rig) {
			r.ok("mkdir -p 'a b/é' && cd 'a b/é' && export KEPT=no")
			r.prints(`echo "$PWD[$KEPT]"`, "/workspace/a b/é[]")
			r.fails("cd ..; exit 3")
			r.prints("trap 'echo bye' EXIT; pwd; cd é", "/workspace/a b\nbye")

			state, err := json.Marshal(&r.shell)
			testenv.Must(r, err)
			r.shell = Shell{}
			testenv.Must(r, json.Unmarshal(state, &r.shell))
			r.prints("pwd", "/workspace/a b/é")

			r.ok("rmdir ../é")
			r.prints("pwd", "/workspace\nThe last directory is gone, so the command started in /workspace.")
			r.prints("pwd", "/workspace")
		},
		"a timeout kills the command and all that it started": func(r *rig) {
			result := r.bash("echo begun; timeout 300 sleep 301 & setsid sleep 301 & sleep 301", "timeout", 1500)
			if !result.TimedOut || !result.Failed {
				r.Errorf("got %+v", result)
			}
			contains(r, result.Text, "timed out after 1.5s", "run_in_background")
			eventually(r, "its processes are gone", func() bool { return r.running("sleep 301") == 0 })
		},
		"progress comes while it runs, and cancelling kills it": func(r *rig) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			var heard string
			_, err := r.shell.Bash(ctx, r.sandbox(), arguments("echo step 1; sleep 302; touch after"), func(text string) { heard += text; cancel() })
			if !errors.Is(err, context.Canceled) || heard != "step 1\n" {
				r.Errorf("got %v after hearing %q", err, heard)
			}
			eventually(r, "it is gone", func() bool { return r.running("sleep 302") == 0 })
			r.fails("[ -e after ]")
		},
		"long output is saved whole": func(r *rig) {
			text := r.ok("seq 100000")
			if !strings.HasPrefix(text, "1\n2\n") || !strings.HasSuffix(text, "\n100000") || len(text) > maxInline+200 {
				r.Errorf("got %d bytes: %.100s", len(text), text)
			}
			contains(r, text, "588895 bytes")
			r.ok("seq 100000 | cmp - /outputs/" + filepath.Base(r.savedFile(text)))
		},
		"binary output": func(r *rig) {
			data := make([]byte, 4096)
			for i := range data {
				data[i] = byte(i * 7)
			}
			r.write("data", string(data))
			text := r.ok("cat data")
			if contains(r, text, "The output is binary, 4096 bytes"); r.saved(text) != string(data) {
				r.Error("the saved output differs")
			}
			r.prints(`printf 'caf\xe9\0x'`, "caf\uFFFD\u2400x")
		},
		"a child that holds the pipe": func(r *rig) {
			text := r.ok("mkfifo /tmp/go; { read < /tmp/go; echo late; touch survived; } & echo early")
			if !strings.HasPrefix(text, "early\nA process of this command is still running") {
				r.Errorf("got %q", text)
			}
			r.ok("echo > /tmp/go")
			r.awaitFile("survived")
			r.prints("sleep 303 >/dev/null 2>&1 &", "(no output)")
			contains(r, r.ok("yes & echo $! > /tmp/yes"), "still running")
			r.ok("kill $(cat /tmp/yes)")
		},
		"background jobs": func(r *rig) {
			started := r.ok("echo begun; until [ -e finish ]; do sleep 0.05; done; exit 4", "run_in_background", true, "timeout", 1)
			eventually(r, "the job prints", func() bool { return r.saved(started) == "begun\n" })
			r.write("finish", "")
			eventually(r, "its end is told", func() bool { return strings.Contains(r.ok("true"), "ended with exit code 4") })
			if got := r.saved(started); got != "begun\n[The job ended with exit code 4.]\n" {
				r.Errorf("its file holds %q", got)
			}

			started = r.ok("sleep 304", "run_in_background", true)
			eventually(r, "the job sleeps", func() bool { return r.running("sleep 304") == 1 })
			_, stop, _ := strings.Cut(started, "To stop it: ")
			heard := r.ok(stop)
			eventually(r, "its end is told", func() bool { heard += r.ok("true"); return strings.Contains(heard, "exit code 143") })
		},
		"parallel calls get their own output": func(r *rig) {
			var calls sync.WaitGroup
			for i := range 10 {
				calls.Go(func() {
					result, err := r.try(r.Context(), fmt.Sprintf("for i in {1..50}; do echo %d; done", i))
					if err != nil || result.Text+"\n" != strings.Repeat(fmt.Sprintln(i), 50) {
						r.Errorf("call %d: %v: %.100q", i, err, result.Text)
					}
				})
			}
			calls.Wait()
		},
	})
}

func TestBashRefusesBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		`[]`:                                    "not a JSON object",
		`{}`:                                    "command is missing",
		`{"Command":"true"}`:                    "command is missing",
		`{"command":1}`:                         "command must be a string",
		`{"command":"a\u0000"}`:                 "NUL",
		`{"command":"a","timeout":"1"}`:         "timeout must be a number",
		`{"command":"a","timeout":-1}`:          "negative",
		`{"command":"a","run_in_background":1}`: "true or false",
		string(arguments(strings.Repeat("a", maxArguments+1))): "over the limit of 1MiB",
	} {
		_, err := parseBash(json.RawMessage(args))
		refused(t, err, want)
	}
	for args, want := range map[string]bashCall{
		`{"command":"a","dangerouslyDisableSandbox":true,"timeout":null}`: {"a", defaultTimeout, false},
		`{"command":"a","timeout":1e300,"run_in_background":true}`:        {"a", maxTimeout, true},
	} {
		if got, err := parseBash(json.RawMessage(args)); err != nil || got != want {
			t.Errorf("%s gives %+v, %v", args, got, err)
		}
	}
}

func TestSecretsAreScrubbedFromResultsProgressAndFiles(t *testing.T) {
	t.Parallel()
	r, scrubber := newRig(t, onBwrap), new(egress.Scrubber)
	scrubber.Add("sesame-1234", "[KEY]")
	r.options.Scrub = scrubber.Reader
	const inPieces = "printf sesame; sleep 0.05; echo -1234"
	r.prints(inPieces, "[KEY]")
	contains(t, r.saved(r.ok("seq 20000; "+inPieces+"; seq 20000")), "20000\n[KEY]\n1\n")

	var heard string
	_, err := r.shell.Bash(t.Context(), r.sandbox(), arguments(inPieces+"; until [ -e heard ]; do sleep 0.05; done"),
		func(text string) { heard += text; r.write("heard", "") })
	if err != nil || heard != "[KEY]\n" {
		t.Errorf("progress was %q: %v", heard, err)
	}
	job := r.ok(inPieces, "run_in_background", true)
	eventually(t, "the job prints", func() bool { return strings.HasPrefix(r.saved(job), "[KEY]\n") })
}

func TestJobsAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, onBwrap)
	for range maxJobs {
		r.ok("exec sleep 300", "run_in_background", true)
	}
	_, err := r.try(t.Context(), "touch ran", "run_in_background", true)
	refused(t, err, "already has 32 background jobs", "kill")
	r.fails("[ -e ran ]")
}

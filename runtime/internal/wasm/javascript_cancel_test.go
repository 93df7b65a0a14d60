package wasm

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero/experimental/sysfs"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/pluginvars"
)

func TestACancellationReachesTheSignalWhereverItFindsTheGuest(t *testing.T) {
	t.Parallel()
	e, module := newEngine(t), startingWith(t, sleep+`
		import { log, session, shell } from "halter";
		const value = 0;
		const note = (text) => session.set("seen", (session.get("seen") ?? "") + text);
		const watched = (name, run) => tool({ name }, (_, { signal }) => (signal.onabort = () => note("aborted"), run(signal)));
		watched("notifies", () => (log("info", "begun"), sleep(1e9)));
		watched("fails", (signal) => shell(["true"]).finally(() => note(" " + signal.aborted)));
		watched("persists", () => shell(["true"]).catch(() => sleep(1e9)))`)
	for tool, want := range map[string]string{"notifies": `"aborted"`, "fails": `"aborted true"`, "persists": `"aborted"`} {
		for _, stateful := range []bool{false, true} {
			t.Run(fmt.Sprint(tool, " ", stateful), func(t *testing.T) {
				// The call is cancelled inside a host function. A notification then returns as usual, and a command fails.
				ctx, cancel := context.WithCancel(t.Context())
				call := Call{Vars: &pluginvars.Vars{}, Host: &testHost{user: func(_ context.Context, function string, _ []byte) ([]byte, error) {
					if cancel(); function == "shell" {
						return nil, context.Canceled
					}
					return nil, nil
				}}}
				_, err := use(ctx, load(e, module, Spec{Stateful: stateful}), call, tool, "", 0)
				wantError(t, err, context.Canceled, "")
				if seen := string(call.Vars.Get("seen")); seen != want {
					t.Errorf("the tool noted %s, want %s", seen, want)
				}
			})
		}
	}
}

func TestACancelledToolChangesFilesOnlyOnceItIsTold(t *testing.T) {
	t.Parallel()
	changes := map[string]string{
		"unlink": `fs.unlinkSync("/a")`, "rename": `fs.renameSync("/a", "/b")`, "mkdir": `fs.mkdirSync("/b")`,
		"create": `fs.openSync("/b", "wx")`, "replace": `fs.writeFileSync("/a", "new")`, "utimes": `fs.utimesSync("/a", 1, 1)`,
		"write": `fs.writeSync(fd, "new")`, "pwrite": `fs.writeSync(fd, "new", 1)`,
		"ftruncate": `fs.ftruncateSync(fd, 1)`, "futimes": `fs.futimesSync(fd, 1, 1)`,
	}
	code := sleep + `import fs from "node:fs"; import { log } from "halter"; const value = 0;
		const both = (name, change) => tool({ name }, ({ text }, { signal }) => {
			const fd = fs.openSync("/a", "r+");
			if (text === "told") signal.onabort = () => change(fd);
			log("info", "begun");
			if (text === "busy") change(fd);
			return sleep(1e9);
		});`
	var tools strings.Builder
	for name, change := range changes {
		fmt.Fprintf(&tools, "both(%q, (fd) => %s);", name, change)
	}
	e, module := newEngine(t), startingWith(t, code+tools.String())
	describe := func(dir string) (text string) {
		entries, err := os.ReadDir(dir)
		testenv.Must(t, err)
		for _, entry := range entries {
			info, err := entry.Info()
			testenv.Must(t, err)
			content, _ := os.ReadFile(dir + "/" + entry.Name()) // A folder has none.
			text += fmt.Sprintln(entry.Name(), string(content), info.ModTime())
		}
		return text
	}
	for _, stateful := range []bool{false, true} {
		p := load(e, module, Spec{Stateful: stateful, Mounts: []string{"/workspace", "/"}})
		for name := range changes {
			for _, state := range []string{"busy", "told"} {
				dir := t.TempDir()
				testenv.Must(t, os.WriteFile(dir+"/a", []byte("text"), 0o600))
				before := describe(dir)
				ctx, cancel := context.WithCancel(t.Context())
				host := &testHost{files: sysfs.DirFS(dir), user: func(context.Context, string, []byte) ([]byte, error) {
					cancel()
					return nil, nil
				}}
				_, err := use(ctx, p, Call{Host: host}, name, state, 0)
				wantError(t, err, context.Canceled, "")
				if after := describe(dir); (after != before) != (state == "told") {
					t.Errorf("%s while %s, stateful %v: the folder held %q and now holds %q", name, state, stateful, before, after)
				}
			}
		}
	}
}

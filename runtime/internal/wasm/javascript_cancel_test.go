package wasm

import (
	"context"
	"fmt"
	"testing"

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

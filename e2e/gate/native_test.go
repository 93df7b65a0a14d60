package gate_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

func TestANativeToolThatIsUnfitOrPanicsHarmsNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	run := func(_ context.Context, call runtime.NativeCall) (*runtime.Result, error) { panic(call.User) }
	for name, why := range map[string]string{"Bash": "another tool has that name", "a/b": "reject its name", "": "reject its name"} {
		_, err := runtime.Open(runtime.Options{Home: w.options.Home, Tools: []runtime.NativeTool{{Tool: plugins.Tool{Name: name}, Run: run}}})
		has(t, fmt.Sprint(err), why)
	}
	w.options.Tools = []runtime.NativeTool{{Tool: plugins.Tool{Name: "own", Description: "Panics."}, Run: run}}
	w.open()
	s := w.as("acme", "alice")
	has(t, s.fails("own"), "own failed: alice")
	s.ok("Glob", "pattern", "*")
}

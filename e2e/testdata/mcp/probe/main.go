// Probe has tools that let a test see when a call has begun, and how often.
package main

import (
	"fmt"
	"time"

	"github.com/halter/halter/sdk"
)

type none struct{}

func init() {
	sdk.AddTool(sdk.Tool{Name: "hold", Description: "Report progress, sleep, and return the setting label."}, func(in struct {
		Milliseconds int `json:"ms"`
	}) (string, error) {
		sdk.Progress(1, 0, "")
		time.Sleep(time.Duration(in.Milliseconds) * time.Millisecond)
		return sdk.Setting("label"), nil
	})
	sdk.AddTool(sdk.Tool{Name: "ask", Description: "Count the call, ask for a name, and report progress."}, func(map[string]any) (string, error) {
		sdk.SetVar("calls", append(sdk.Var("calls"), 1))
		answer, err := sdk.Elicit[struct {
			Name string `json:"name"`
		}]("Who?")
		sdk.Progress(1, 0, "")
		return fmt.Sprintf("%s in call %d", answer.Name, len(sdk.Var("calls"))), err
	})
	sdk.AddTool(sdk.Tool{Name: "grow", Description: "Add a tool."}, func(none) (string, error) {
		sdk.AddTool(sdk.Tool{Name: "grown", Description: "Added by a call."}, func(none) (string, error) { return "new", nil })
		sdk.NotifyToolsChanged()
		return "", nil
	})
}

func main() {}

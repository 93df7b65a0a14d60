// Js runs a script in an interpreter that can reach nothing.
package main

import (
	"github.com/halter/halter/plugins/std/internal/page"
	"github.com/halter/halter/sdk"
)

type input struct {
	Code  string `json:"code" min:"1" max:"1000000" description:"The script. Its last expression is the result."`
	Input string `json:"input,omitempty" description:"Data for the script, which reads this string as the variable input. Use JSON.parse(input) for JSON."`
	page.Window
}

func init() {
	sdk.AddTool(sdk.Tool{
		Name: "run",
		Description: "Run JavaScript and get what it logs to the console, then the value of its last expression. " +
			"Use it for exact arithmetic, counting, sorting, regular expressions and reshaping data. " +
			"It has modern syntax, BigInt, await, setTimeout, atob, btoa, TextEncoder and TextDecoder. " +
			"It has no files, network, modules or Intl, its time zone is UTC, and nothing is kept between calls. " +
			"It is slow: keep loops under a few million turns.",
		ReadOnly: true, ClosedWorld: true,
	}, run)
}

func run(in input) (string, error) {
	program, err := compile(in.Code)
	if err != nil {
		return "", err
	}
	out := &page.Writer{Window: in.Window}
	return out.End(execute(program, in.Input, out), "undefined")
}

func main() {}

// Echo is the bare server's tool, as an ordinary plugin.
package main

import "github.com/halter/halter/sdk"

type input struct {
	Text string `json:"text"`
}

func init() {
	sdk.AddTool(sdk.Tool{Name: "echo", Description: "Return the text."}, func(in input) (string, error) { return in.Text, nil })
}

func main() {}

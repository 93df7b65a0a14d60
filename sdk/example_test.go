package sdk_test

import (
	"errors"
	"fmt"
	"strings"

	"github.com/halter/halter/sdk"
	"github.com/halter/halter/sdk/internal/host"
)

// send prints the answer that a host would get. A plugin's own tests use package sdktest.
func send(export, request string) {
	answer, err := host.Exports[export](`{"request":` + request + `}`)
	if err != nil {
		fmt.Println(err)
	}
	fmt.Println(string(answer))
}

func ExampleAddTool() {
	type input struct {
		Name  string `json:"name" description:"Whom to greet."`
		Times int    `json:"times" default:"1" max:"3"`
	}
	sdk.AddTool(sdk.Tool{Name: "greet", Description: "Greet someone.", ReadOnly: true}, func(in input) (string, error) {
		return strings.Repeat("Hello, ", in.Times) + in.Name, nil
	})
	defer sdk.RemoveTool("greet")

	send("call_tool", `{"name": "greet", "arguments": {"name": "Ada"}}`)
	send("call_tool", `{"name": "greet", "arguments": {"name": "Ada", "times": 9}}`)
	// Output:
	// {"content":[{"type":"text","text":"Hello, Ada"}]}
	// {"isError":true,"content":[{"type":"text","text":"wrong arguments: times must be at most 3"}]}
}

func ExampleAddTool_structured() {
	type size struct{ Width, Height int }
	type area struct {
		Area int `json:"area"`
	}
	sdk.AddTool(sdk.Tool{Name: "area"}, func(in size) (area, error) { return area{in.Width * in.Height}, nil })
	defer sdk.RemoveTool("area")

	send("call_tool", `{"name": "area", "arguments": {"Width": 2, "Height": 3}}`)
	// Output: {"structuredContent":{"area":6},"content":[{"type":"text","text":"{\"area\":6}"}]}
}

func ExampleAddPrompt() {
	type input struct {
		Language string `json:"language" enum:"French,Finnish,German"`
	}
	sdk.AddPrompt(sdk.Prompt{Name: "translate"}, func(in input) ([]sdk.Message, error) {
		return []sdk.Message{{Content: sdk.Text("Answer in " + in.Language + ".")}}, nil
	})
	defer sdk.RemovePrompt("translate")

	send("complete", `{"ref": {"type": "prompt", "name": "translate"}, "argument": {"name": "language", "value": "F"}}`)
	send("get_prompt", `{"name": "translate", "arguments": {"language": "French"}}`)
	// Output:
	// {"completion":{"hasMore":false,"total":2,"values":["French","Finnish"]}}
	// {"messages":[{"role":"user","content":{"type":"text","text":"Answer in French."}}]}
}

func ExampleAddResourceTemplate() {
	type variables struct {
		ID string `json:"id"`
	}
	sdk.AddResourceTemplate(sdk.ResourceTemplate{URITemplate: "tickets://{id}", Name: "ticket"}, func(in variables) (sdk.Document, error) {
		return sdk.Document{Text: "Ticket " + in.ID}, nil
	})
	defer sdk.RemoveResource("tickets://{id}")

	send("read_resource", `{"uri": "tickets://42"}`)
	// Output: {"contents":[{"uri":"tickets://42","text":"Ticket 42"}]}
}

func ExampleElicit() {
	type form struct {
		Stage string `json:"stage" enum:"test,live"`
	}
	// A client that cannot ask declines, as here.
	switch answer, err := sdk.Elicit[form]("Where shall I deploy?"); {
	case errors.Is(err, sdk.ErrDeclined), errors.Is(err, sdk.ErrDismissed):
		fmt.Println("Nothing was deployed.")
	case err != nil:
		fmt.Println(err)
	default:
		fmt.Println("Deploying to", answer.Stage)
	}
	// Output: Nothing was deployed.
}

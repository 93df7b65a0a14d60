package main

import (
	"errors"
	"fmt"

	"github.com/halter/halter/sdk"
)

// askText asks for one text. From MCP 2026-07-28 on, the form's title is the question's key.
func askText(title, field, message string) (string, error) {
	answer, err := sdk.ElicitSchema[map[string]string](message,
		fmt.Sprintf(`{"type": "object", "title": %q, "properties": {%q: {"type": "string"}}, "required": [%[2]q]}`, title, field))
	return answer[field], err
}

func greet() (string, error) {
	name, err := askText("user_name", "name", "What is your name?")
	return "Hello, " + name + "!", err
}

func sample(prompt string) (string, error) {
	response, err := sdk.Sample(sdk.SampleRequest{Messages: fromUser(sdk.Text(prompt)), MaxTokens: 100})
	if err != nil {
		return "", err
	}
	return fmt.Sprint("LLM response: ", response.Content), nil
}

func askCapital() (string, error) { return sample("What is the capital of France?") }

func listRoots() (string, error) {
	roots, err := sdk.Roots()
	return fmt.Sprint("Roots: ", roots), err
}

func confirm() (string, error) {
	answer, err := sdk.Elicit[struct {
		OK bool `json:"ok"`
	}]("Please confirm")
	return fmt.Sprint("state-ok: ", answer.OK), err
}

func report[T any](answer T, err error) (string, error) {
	return fmt.Sprintf("Elicitation completed: action=accept, content=%+v", answer), err
}

func init() {
	sdk.AddTool(sdk.Tool{Name: "test_sampling", Description: "Ask the client's model."}, func(in struct {
		Prompt string `json:"prompt"`
	}) (string, error) {
		return sample(in.Prompt)
	})
	sdk.AddTool(sdk.Tool{Name: "test_elicitation", Description: "Ask the user."}, func(in struct {
		Message string `json:"message"`
	}) (string, error) {
		return report(sdk.Elicit[struct {
			Username string `json:"username" description:"User's response"`
			Email    string `json:"email" description:"User's email address"`
		}](in.Message))
	})
	tool("test_elicitation_sep1034_defaults", "Ask with a default of each type.", func() (string, error) {
		return report(sdk.Elicit[struct {
			Name     string  `json:"name" default:"John Doe"`
			Age      int     `json:"age" default:"30"`
			Score    float64 `json:"score" default:"95.5"`
			Status   string  `json:"status" default:"active" enum:"active,inactive,pending"`
			Verified bool    `json:"verified" default:"true"`
		}]("Check these values."))
	})
	tool("test_elicitation_sep1330_enums", "Ask with each kind of choice.", func() (string, error) {
		return report(sdk.ElicitSchema[map[string]any]("Choose.", choices))
	})

	tool("test_missing_capability", "Ask the client's model.", askCapital)
	tool("test_streaming_elicitation", "Ask for a name.", greet)
	tool("test_input_required_result_elicitation", "Ask for a name.", greet)
	tool("test_input_required_result_sampling", "Ask the client's model.", askCapital)
	tool("test_input_required_result_list_roots", "Ask for the roots.", listRoots)
	tool("test_input_required_result_request_state", "Ask to confirm.", confirm)
	tool("test_input_required_result_tampered_state", "Ask to confirm.", confirm)
	tool("test_input_required_result_multi_round", "Ask twice.", func() (string, error) {
		name, err := askText("step1", "name", "Step 1: What is your name?")
		if err != nil {
			return "", err
		}
		color, err := askText("step2", "color", "Step 2: What is your favorite color?")
		return name + " likes " + color + ".", err
	})
	tool("test_input_required_result_multiple_inputs", "Ask the user and the model, and for the roots.", func() (string, error) {
		var greeting, sampled, roots string
		var greetErr, sampleErr, rootsErr error
		sdk.AskAll(
			func() { greeting, greetErr = greet() },
			func() { sampled, sampleErr = sample("Generate a greeting") },
			func() { roots, rootsErr = listRoots() },
		)
		return greeting + "\n" + sampled + "\n" + roots, errors.Join(greetErr, sampleErr, rootsErr)
	})
	tool("test_input_required_result_capabilities", "Ask the user, or else the model.", func() (string, error) {
		greeting, err := greet()
		if errors.Is(err, sdk.ErrDeclined) {
			return sample("Generate a greeting")
		}
		return greeting, err
	})
}

const choices = `{"type": "object", "properties": {
	"untitledSingle": {"type": "string", "enum": ["option1", "option2", "option3"]},
	"titledSingle": {"type": "string", "oneOf": [{"const": "value1", "title": "First Option"}, {"const": "value2", "title": "Second Option"}]},
	"legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["Option One", "Option Two", "Option Three"]},
	"untitledMulti": {"type": "array", "items": {"type": "string", "enum": ["option1", "option2", "option3"]}},
	"titledMulti": {"type": "array", "items": {"anyOf": [{"const": "value1", "title": "First Choice"}, {"const": "value2", "title": "Second Choice"}]}}
}}`

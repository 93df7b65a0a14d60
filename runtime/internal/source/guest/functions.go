package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
	"github.com/halter/halter/runtime/internal/wasm"
	"github.com/halter/halter/runtime/internal/wasm/jsnative"
)

// maxQuestions bounds the questions of one call of "ask_all".
const maxQuestions = 16

// These hold the MCP method behind each host function that talks to the client.
var (
	questions = map[string]string{
		"create_elicitation": relay.Elicit,
		"create_message":     relay.Sample,
		"list_roots":         relay.ListRoots,
	}
	notifications = map[string]string{
		"notify_progress":                  relay.Progress,
		"notify_logging_message":           relay.Message,
		"notify_url_elicitation_completed": relay.ElicitationComplete,
		"notify_resource_updated":          relay.ResourceUpdated,
		"notify_tool_list_changed":         relay.ToolListChanged,
		"notify_prompt_list_changed":       relay.PromptListChanged,
		"notify_resource_list_changed":     relay.ResourceListChanged,
	}
)

// Function serves the host functions of hyper-mcp's ABI, and halter's own.
func (h *host) Function(ctx context.Context, name string, input []byte) ([]byte, error) {
	fields, err := rawjson.Parse(input)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it called %s with something that is not a JSON object", name)
	case notifications[name] != "":
		h.Client.Notify(ctx, notifications[name], fields)
		return nil, nil
	case questions[name] != "":
		answers, err := h.ask(ctx, relay.Question{Method: questions[name], Params: input})
		if err != nil {
			return nil, err
		}
		return answers[0], nil
	case name == "ask_all":
		return h.askAll(ctx, input)
	case name == "ask_client":
		return h.forward(ctx, relay.Question{Method: fields.Text("method"), Params: fields["params"]}), nil
	case name == "client_capabilities":
		return capabilitiesOrAll(h.Client.Capabilities), nil
	case name == jsnative.CallTool:
		return h.callTool(ctx, input)
	case name == "shell":
		return h.runCommand(ctx, input)
	case name == "get_keyring_secret":
		return h.keyringSecret(fields.Text("service"), fields.Text("user")), nil
	case name == "get_access_token":
		return h.accessToken(ctx, input)
	}
	return nil, fmt.Errorf("it called %s, which halter does not provide", name)
}

// ask stops the guest's clock while the client is asked, since a person may take a while.
func (h *host) ask(ctx context.Context, all ...relay.Question) ([]json.RawMessage, error) {
	defer wasm.Pause(ctx)()
	return h.Client.Ask(ctx, all)
}

func (h *host) askAll(ctx context.Context, input []byte) ([]byte, error) {
	var asked struct {
		Questions []struct {
			Function string
			Params   json.RawMessage
		}
	}
	if json.Unmarshal(input, &asked) != nil || len(asked.Questions) > maxQuestions {
		return nil, fmt.Errorf("it called ask_all with something other than up to %d questions", maxQuestions)
	}
	var all []relay.Question
	for _, q := range asked.Questions {
		all = append(all, relay.Question{Method: questions[q.Function], Params: q.Params})
	}
	answers, err := h.ask(ctx, all...)
	if err != nil {
		return nil, err
	}
	return json.Marshal(map[string]any{"answers": answers})
}

// runCommand runs a command in the plugin's sandbox. The guest's own deadline bounds it.
func (h *host) runCommand(ctx context.Context, input []byte) ([]byte, error) {
	var command source.Command
	if err := json.Unmarshal(input, &command); err != nil {
		return nil, fmt.Errorf("it asked for a command that is not {argv, stdin, dir}: %w", err)
	}
	exit, err := h.Access.Run(h.span.Into(ctx), command)
	if err != nil {
		return nil, err
	}
	return json.Marshal(map[string]any{"exit_code": exit.Code, "stdout": exit.Stdout, "stderr": exit.Stderr})
}

// keyringSecret gives a placeholder, or a revealed value, to a plugin that was written for hyper-mcp's keyring.
func (h *host) keyringSecret(service, user string) []byte {
	name, p := secrets.KeyringName(service, user), h.Plugin
	if slices.ContainsFunc(p.Grants.Secrets, func(s plugins.Secret) bool { return s.Name == name }) {
		return []byte(cmp.Or(h.revealed[name], secrets.Placeholder(name)))
	}
	h.silentDenial, h.alwaysReport = callerr.Deny("halter grant "+p.Name+" --secret "+name, "%s may not use the secret %s", p.Name, name), true
	h.Access.NoteDenial(h.silentDenial)
	return nil
}

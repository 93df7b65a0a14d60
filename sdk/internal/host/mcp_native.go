//go:build !wasip1

package host

// CreateElicitation asks the user.
func CreateElicitation(params []byte) []byte { return Current.Ask("create_elicitation", params) }

// CreateMessage asks the client's model.
func CreateMessage(params []byte) []byte { return Current.Ask("create_message", params) }

// ListRoots asks for the client's roots.
func ListRoots() []byte { return Current.Ask("list_roots", nil) }

// NotifyProgress reports progress.
func NotifyProgress(params []byte) { Current.Notify("notify_progress", params) }

// NotifyLog sends the client a log message.
func NotifyLog(params []byte) { Current.Notify("notify_logging_message", params) }

// NotifyResourceUpdated reports a changed resource.
func NotifyResourceUpdated(params []byte) { Current.Notify("notify_resource_updated", params) }

// NotifyElicitationCompleted reports the end of a URL elicitation.
func NotifyElicitationCompleted(params []byte) {
	Current.Notify("notify_url_elicitation_completed", params)
}

// NotifyToolsChanged reports a changed list of tools.
func NotifyToolsChanged() { Current.Notify("notify_tool_list_changed", nil) }

// NotifyPromptsChanged reports a changed list of prompts.
func NotifyPromptsChanged() { Current.Notify("notify_prompt_list_changed", nil) }

// NotifyResourcesChanged reports a changed list of resources.
func NotifyResourcesChanged() { Current.Notify("notify_resource_list_changed", nil) }

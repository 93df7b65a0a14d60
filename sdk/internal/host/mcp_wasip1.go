package host

//go:wasmimport extism:host/user create_elicitation
func createElicitation(params uint64) uint64

//go:wasmimport extism:host/user create_message
func createMessage(params uint64) uint64

//go:wasmimport extism:host/user list_roots
func listRoots() uint64

//go:wasmimport extism:host/user notify_progress
func notifyProgress(params uint64)

//go:wasmimport extism:host/user notify_logging_message
func notifyLog(params uint64)

//go:wasmimport extism:host/user notify_resource_updated
func notifyResourceUpdated(params uint64)

//go:wasmimport extism:host/user notify_url_elicitation_completed
func notifyElicitationCompleted(params uint64)

//go:wasmimport extism:host/user notify_tool_list_changed
func notifyToolsChanged()

//go:wasmimport extism:host/user notify_prompt_list_changed
func notifyPromptsChanged()

//go:wasmimport extism:host/user notify_resource_list_changed
func notifyResourcesChanged()

// CreateElicitation asks the user.
func CreateElicitation(params []byte) []byte { return take(createElicitation(putBytes(params))) }

// CreateMessage asks the client's model.
func CreateMessage(params []byte) []byte { return take(createMessage(putBytes(params))) }

// ListRoots asks for the client's roots.
func ListRoots() []byte { return take(listRoots()) }

// NotifyProgress reports progress.
func NotifyProgress(params []byte) { notifyProgress(putBytes(params)) }

// NotifyLog sends the client a log message.
func NotifyLog(params []byte) { notifyLog(putBytes(params)) }

// NotifyResourceUpdated reports a changed resource.
func NotifyResourceUpdated(params []byte) { notifyResourceUpdated(putBytes(params)) }

// NotifyElicitationCompleted reports the end of a URL elicitation.
func NotifyElicitationCompleted(params []byte) { notifyElicitationCompleted(putBytes(params)) }

// NotifyToolsChanged reports a changed list of tools.
func NotifyToolsChanged() { notifyToolsChanged() }

// NotifyPromptsChanged reports a changed list of prompts.
func NotifyPromptsChanged() { notifyPromptsChanged() }

// NotifyResourcesChanged reports a changed list of resources.
func NotifyResourcesChanged() { notifyResourcesChanged() }

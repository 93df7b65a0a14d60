package host

//go:wasmimport extism:host/env config_get
func configGet(key uint64) uint64

//go:wasmimport extism:host/env var_get
func varGet(key uint64) uint64

//go:wasmimport extism:host/env var_set
func varSet(key, value uint64)

//go:wasmimport extism:host/env http_request
func httpRequest(request, body uint64) uint64

//go:wasmimport extism:host/env http_status_code
func httpStatusCode() int32

//go:wasmimport extism:host/env http_headers
func httpHeaders() uint64

//go:wasmimport extism:host/env log_debug
func logDebug(message uint64)

//go:wasmimport extism:host/env log_info
func logInfo(message uint64)

//go:wasmimport extism:host/env log_warn
func logWarn(message uint64)

//go:wasmimport extism:host/env log_error
func logError(message uint64)

// Config returns the value of a config key, or "".
func Config(key string) string { return string(take(configGet(put(key)))) }

// Var returns the value of a variable, or nil.
func Var(key string) []byte { return take(varGet(put(key))) }

// SetVar sets a variable. An empty value removes it.
func SetVar(key string, value []byte) { varSet(put(key), putBytes(value)) }

// HTTP sends a request. The request and the reply's headers are JSON.
func HTTP(request, body []byte) (status int, headers, reply []byte) {
	reply = take(httpRequest(putBytes(request), putBytes(body)))
	return int(httpStatusCode()), take(httpHeaders()), reply
}

// Log writes to the host's log. The level is one of MCP's.
func Log(level, message string) {
	if message == "" {
		return
	}
	switch block := put(message); level {
	case "debug":
		logDebug(block)
	case "warning":
		logWarn(block)
	case "error":
		logError(block)
	default:
		logInfo(block)
	}
}

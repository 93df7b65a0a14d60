//go:build !wasip1

package host

// Config returns the value of a config key, or "".
func Config(key string) string { return Current.Config(key) }

// Var returns the value of a variable, or nil.
func Var(key string) []byte { return Current.Var(key) }

// SetVar sets a variable. An empty value removes it.
func SetVar(key string, value []byte) { Current.SetVar(key, value) }

// HTTP sends a request. The request and the reply's headers are JSON.
func HTTP(request, body []byte) (status int, headers, reply []byte) {
	return Current.HTTP(request, body)
}

// Log writes to the host's log. The level is one of MCP's.
func Log(level, message string) { Current.Log(level, message) }

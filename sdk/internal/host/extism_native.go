//go:build !wasip1

package host

// A StandIn plays the host outside Wasm.
type StandIn interface {
	Config(key string) string
	Var(key string) []byte
	SetVar(key string, value []byte)
	HTTP(request, body []byte) (status int, headers, reply []byte)
	Log(level, message string)
	Ask(function string, params []byte) []byte
	Notify(function string, params []byte)
}

// Current is the stand-in in use.
var Current StandIn = absent{}

// Exports holds what a Wasm build exports, by name.
var Exports map[string]func(input string) ([]byte, error)

// absent is a host that has nothing and grants nothing.
type absent struct{}

func (absent) Config(string) string      { return "" }
func (absent) Var(string) []byte         { return nil }
func (absent) SetVar(string, []byte)     {}
func (absent) Log(string, string)        {}
func (absent) Ask(string, []byte) []byte { return nil }
func (absent) Notify(string, []byte)     {}

func (absent) HTTP(_, _ []byte) (int, []byte, []byte) {
	return 0, nil, []byte("there is no host outside Wasm; in a test, use sdktest.NewHost")
}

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

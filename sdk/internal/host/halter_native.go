//go:build !wasip1

package host

// Shell runs a command in the plugin's sandbox.
func Shell(params []byte) []byte { return Current.Ask("shell", params) }

// AskAll puts several questions to the client in one round.
func AskAll(params []byte) []byte { return Current.Ask("ask_all", params) }

//go:build !wasip1

package host

// Shell runs a command in the plugin's sandbox.
func Shell(params []byte) []byte { return Current.Ask("shell", params) }

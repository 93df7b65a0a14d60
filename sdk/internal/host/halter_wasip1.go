package host

//go:wasmimport halter:host/v1 shell
func shell(params uint64) uint64

// Shell runs a command in the plugin's sandbox.
func Shell(params []byte) []byte { return take(shell(putBytes(params))) }

//go:wasmimport halter:host/v1 ask_all
func askAll(params uint64) uint64

// AskAll puts several questions to the client in one round.
func AskAll(params []byte) []byte { return take(askAll(putBytes(params))) }

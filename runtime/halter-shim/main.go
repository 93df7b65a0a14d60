// The shim is PID 1 of every sandbox. It runs the commands that the harness sends on its standard
// input, relays connections to the harness, and exits when the harness goes away, which
// ends every process in the sandbox.
//
// It is built for Linux with CGO_ENABLED=0, so that it runs in any image.
package main

import (
	"fmt"
	"os"
)

func main() {
	if err := serve(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "halter-shim:", err)
		os.Exit(1)
	}
}

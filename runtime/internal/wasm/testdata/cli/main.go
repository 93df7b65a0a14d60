// Cli is an ordinary command, which knows nothing of halter.
package main

import (
	"fmt"
	"io"
	"os"
	"strings"
)

func main() {
	switch os.Args[1] {
	case "args":
		fmt.Printf("%q %q", os.Args, os.Environ())
	case "cat":
		source := os.Stdin
		if len(os.Args) > 2 {
			var err error
			if source, err = os.Open(os.Args[2]); err != nil {
				fmt.Fprint(os.Stderr, err)
				os.Exit(3)
			}
		}
		_, _ = io.Copy(os.Stdout, source)
	case "yes":
		for range 1000 {
			fmt.Print(strings.Repeat("y\n", 1000))
		}
	case "complain":
		fmt.Fprint(os.Stderr, strings.Repeat("no\n", 100_000))
	case "hoard":
		var heap [][]byte
		for range 100 {
			heap = append(heap, make([]byte, 1<<20))
		}
		fmt.Print(len(heap))
	case "spin":
		for {
		}
	}
}

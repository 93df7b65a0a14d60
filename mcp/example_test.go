package mcp_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/halter/halter/mcp"
	"github.com/halter/halter/runtime"
)

func ExampleServeStdio() {
	home, err := os.MkdirTemp("", "home")
	check(err)
	defer os.RemoveAll(home)
	harness, err := runtime.Open(runtime.Options{Home: home})
	check(err)
	defer harness.Close()
	session, err := harness.Session(context.Background(), runtime.SessionOptions{Folder: "."})
	check(err)
	defer session.Close()

	in := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"Glob","arguments":{"pattern":"doc.go"}}}`)
	check(mcp.ServeStdio(context.Background(), session, in, os.Stdout))
	// Output:
	// {"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"/workspace/doc.go"}]}}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

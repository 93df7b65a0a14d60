// Probe tries whatever it is told to, so that tests can see what the gate lets through.
package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/halter/halter/sdk"
)

type input struct {
	Text string `json:"text,omitempty"`
	Path string `json:"path,omitempty"`
}

func init() {
	tools := map[string]func(input) (string, error){
		"get": func(in input) (string, error) {
			reply, err := sdk.Fetch(sdk.Request{URL: in.Text, Header: map[string]string{"Authorization": "Bearer " + sdk.Setting("TOKEN")}})
			if err != nil {
				return "", err
			}
			sdk.Logf(sdk.LevelWarning, "got %s", reply.Body)
			return string(reply.Body) + reply.Header["content-location"], nil
		},
		"read": func(in input) (string, error) {
			flag := os.O_RDONLY
			if in.Text == "read-write" {
				flag = os.O_RDWR
			}
			f, err := os.OpenFile(in.Path, flag, 0)
			if err != nil {
				return "", err
			}
			defer f.Close()
			data, err := io.ReadAll(f)
			return string(data), err
		},
		"write":   func(in input) (string, error) { return "", os.WriteFile(in.Path, []byte(in.Text), 0o644) },
		"setting": func(in input) (string, error) { return sdk.Setting(in.Text), nil },
		"swap": func(in input) (string, error) {
			defer sdk.SetVar("v", []byte(in.Text))
			return string(sdk.Var("v")), nil
		},
		"run": func(in input) (string, error) {
			out, err := sdk.Shell(sdk.Command{Args: []string{"bash", "-c", in.Text}, Stdin: []byte("input")})
			if err != nil {
				return "", err
			}
			return strings.TrimSpace(fmt.Sprintf("%d %s%s", out.ExitCode, out.Stdout, out.Stderr)), nil
		},
		"panic": func(in input) (string, error) { panic(in.Text) },
	}
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		sdk.AddTool(sdk.Tool{Name: name, Description: name}, tools[name])
	}
	// A prompt, its completion and a resource all give away a file.
	type file struct {
		Path string `json:"path"`
	}
	read := func(path string) (string, error) { return tools["read"](input{Path: path}) }
	complete := func(_, typed string, _ map[string]string) ([]string, error) {
		text, err := read(typed)
		return []string{text}, err
	}
	sdk.AddPrompt(sdk.Prompt{Name: "quote", Description: "quote", Complete: complete}, func(in file) ([]sdk.Message, error) {
		text, err := read(in.Path)
		return []sdk.Message{{Content: sdk.Text(text)}}, err
	})
	sdk.AddResourceTemplate(sdk.ResourceTemplate{URITemplate: "probe://file/{+path}", Name: "file"}, func(in file) (sdk.Document, error) {
		text, err := read(in.Path)
		return sdk.Document{Text: text}, err
	})
}

func main() {}

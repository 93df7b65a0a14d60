// Probe does one thing that needs a grant in each of its tools.
package main

import (
	"fmt"
	"math/rand/v2"
	"os"

	"github.com/halter/halter/sdk"
)

type input struct {
	At     string `json:"at,omitempty"`
	Secret string `json:"secret,omitempty"`
}

func init() {
	add := func(name string, run func(input) (string, error)) {
		sdk.AddTool(sdk.Tool{Name: name, Description: name}, run)
	}
	add("get", func(in input) (_ string, err error) {
		header := map[string]string{}
		if in.Secret != "" {
			if header["Authorization"], err = sdk.Secret(in.Secret); err != nil {
				return "", err
			}
		}
		reply, err := sdk.Fetch(sdk.Request{URL: "http://" + in.At, Header: header})
		if err != nil {
			return "", err
		}
		return string(reply.Body), nil
	})
	add("read", func(in input) (string, error) {
		data, err := os.ReadFile(in.At)
		return string(data), err
	})
	add("list", func(in input) (string, error) {
		entries, err := os.ReadDir(in.At)
		return fmt.Sprint(entries), err
	})
	add("write", func(in input) (string, error) { return "written", os.WriteFile(in.At, []byte("new\n"), 0o644) })
	add("save", func(in input) (string, error) {
		temporary := fmt.Sprintf("%s.%d.tmp", in.At, rand.Uint32())
		if err := os.WriteFile(temporary, []byte("saved\n"), 0o644); err != nil {
			return "", err
		}
		return "saved", os.Rename(temporary, in.At)
	})
	add("run", func(input) (string, error) {
		_, err := sdk.Shell(sdk.Command{Args: []string{"true"}})
		return "ran", err
	})
}

func main() {}

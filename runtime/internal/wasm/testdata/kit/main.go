// Kit is a guest with a tool for each thing that the engine's tests look at.
package main

import (
	crand "crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/sdk"
)

type input struct {
	Text string `json:"text,omitempty"`
	N    int    `json:"n,omitempty"`
}

var (
	last  string
	table = map[string]int{}
	heap  [][]byte
	held  []*os.File
)

var tools = map[string]func(input) (string, error){
	"echo": func(in input) (string, error) { return in.Text, nil },
	"remember": func(in input) (string, error) {
		before := last
		last = in.Text
		table[in.Text]++
		return fmt.Sprintf("%s/%d/%d", before, len(table), len(heap)), nil
	},
	"dice":   func(input) (string, error) { return fmt.Sprint(rand.IntN(6)+1, rand.Uint64()), nil },
	"token":  func(input) (string, error) { return crand.Text(), nil },
	"now":    func(input) (string, error) { return time.Now().Format(time.RFC3339Nano), nil },
	"env":    func(input) (string, error) { return fmt.Sprint(os.Environ(), os.Args), nil },
	"config": func(in input) (string, error) { return sdk.Setting(in.Text), nil },
	"var": func(in input) (string, error) {
		before := sdk.Var("v")
		sdk.SetVar("v", []byte(in.Text))
		return string(before), nil
	},
	"allocate": func(in input) (string, error) {
		sum := 0
		for range in.N / 64 {
			block := make([]byte, 64<<10)
			for i := 0; i < len(block); i += 512 {
				sum += int(block[i]) + 1
				block[i] = 1
			}
			heap = append(heap, block)
		}
		return fmt.Sprint(sum), nil
	},
	"unwind":  unwind,
	"collect": func(input) (string, error) { runtime.GC(); return "collected", nil },
	"print": func(in input) (string, error) {
		for range max(in.N, 1) {
			fmt.Print(in.Text)
			fmt.Fprint(os.Stderr, in.Text)
		}
		return "printed", nil
	},
	"read": func(in input) (string, error) {
		content, err := os.ReadFile(in.Text)
		return string(content), err
	},
	"write":  func(in input) (string, error) { return "written", os.WriteFile(in.Text, []byte("new"), 0o600) },
	"mkdir":  func(in input) (string, error) { return "made", os.Mkdir(in.Text, 0o700) },
	"remove": func(in input) (string, error) { return "removed", os.Remove(in.Text) },
	"list": func(in input) (string, error) {
		entries, err := os.ReadDir(in.Text)
		return fmt.Sprint(entries), err
	},
	"hold": func(in input) (string, error) {
		for range in.N {
			file, err := os.Open(in.Text)
			if err != nil {
				return "", err
			}
			held = append(held, file)
		}
		return fmt.Sprint(len(held)), nil
	},
	"fetch": func(in input) (string, error) {
		reply, err := sdk.Fetch(sdk.Request{URL: in.Text})
		if err != nil {
			return "", err
		}
		return string(reply.Body), nil
	},
	"sleep": func(in input) (string, error) {
		time.Sleep(time.Duration(in.N) * time.Millisecond)
		return "awake", nil
	},
	"spin": func(input) (string, error) {
		for {
		}
	},
	"panic": func(in input) (string, error) { panic(in.Text) },
	"crash": func(in input) (string, error) {
		go func() { panic(in.Text) }()
		time.Sleep(time.Hour)
		return "", nil
	},
	"sha256": func(in input) (string, error) {
		sum, block := sha256.New(), make([]byte, 64<<10)
		for range in.N {
			sum.Write(block)
		}
		return fmt.Sprintf("%x", sum.Sum(nil)), nil
	},
	"regexp": func(in input) (string, error) {
		text := strings.Repeat("Write to ada.lovelace@example.org, or call 555-0100 before noon. ", in.N)
		return fmt.Sprint(len(regexp.MustCompile(`[\w.]+@\w+\.\w+|\d{3}-\d{4}`).FindAllStringIndex(text, -1))), nil
	},
	"json": func(in input) (string, error) {
		text := "[" + strings.Repeat(`{"name":"halter","stars":1234,"tags":["wasm","mcp"],"owner":{"id":7,"admin":false}},`, in.N) + "null]"
		var value any
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			return "", err
		}
		encoded, err := json.Marshal(value)
		return fmt.Sprint(len(encoded)), err
	},
}

func init() {
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		sdk.AddTool(sdk.Tool{Name: name, Description: "A test."}, tools[name])
	}
}

func main() {}

package main

import (
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/halter/halter/plugins/std/internal/page"
)

const maxCalls = 10000 // about as deep as Node goes

var (
	//go:embed inspect.js
	inspectSource string
	//go:embed globals.js
	globalsSource string

	inspectProgram = goja.MustCompile("builtin", inspectSource, true)
	globalsProgram = goja.MustCompile("builtin", globalsSource, true)
)

// execute runs the script and its timers, and prints its console and its value.
func execute(program *goja.Program, input string, out *page.Writer) error {
	vm := goja.New()
	vm.SetMaxCallStackSize(maxCalls)
	vm.SetParserOptions(parser.WithDisableSourceMaps)
	var rejected []*goja.Promise
	handled := map[*goja.Promise]bool{}
	vm.SetPromiseRejectionTracker(func(p *goja.Promise, operation goja.PromiseRejectionOperation) {
		if handled[p] = operation == goja.PromiseRejectionHandle; !handled[p] {
			rejected = append(rejected, p)
		}
	})
	loop, err := install(vm, input, out)
	if err != nil {
		return err
	}

	value, err := vm.RunProgram(program)
	for more := true; more && err == nil; {
		more, err = loop.RunTimer()
	}
	if thrown, ok := errors.AsType[*goja.Exception](err); ok {
		return loop.uncaught(thrown.Value())
	} else if _, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		return fmt.Errorf("RangeError: more than %d calls are nested", maxCalls)
	} else if err != nil {
		return err
	}
	for _, p := range rejected {
		if !handled[p] {
			return loop.uncaught(p.Result())
		}
	}
	if value.ExportType() == promiseType {
		p, _ := value.Export().(*goja.Promise)
		if p.State() == goja.PromiseStatePending {
			return errors.New("the script waits for a promise that nothing will settle")
		}
		value = p.Result()
	}
	if goja.IsUndefined(value) {
		return nil
	}
	text, err := loop.Format(value)
	out.Print(text + "\n")
	return err
}

var promiseType = reflect.TypeFor[*goja.Promise]()

// An eventLoop holds the functions that globals.js returns.
type eventLoop struct {
	Format   func(goja.Value) (string, error)
	RunTimer func() (ran bool, err error)
}

func install(vm *goja.Runtime, input string, out *page.Writer) (loop eventLoop, err error) {
	inspect, err := vm.RunProgram(inspectProgram)
	if err != nil {
		return loop, err
	}
	globals, err := vm.RunProgram(globalsProgram)
	if err != nil {
		return loop, err
	}
	var setUp func(host map[string]any) (eventLoop, error)
	if err := vm.ExportTo(globals, &setUp); err != nil {
		return loop, err
	}
	return setUp(map[string]any{
		"input": input, "inspect": inspect, "print": out.Print, "full": out.Full,
		"sleep":    func(milliseconds float64) { time.Sleep(time.Duration(milliseconds * 1e6)) },
		"toUTF8":   func(text string) goja.ArrayBuffer { return vm.NewArrayBuffer([]byte(text)) },
		"fromUTF8": func(data goja.ArrayBuffer) string { return strings.ToValidUTF8(string(data.Bytes()), "\uFFFD") },
		"toBase64": func(data goja.ArrayBuffer) string { return base64.StdEncoding.EncodeToString(data.Bytes()) },
		"fromBase64": func(text string) (goja.ArrayBuffer, error) {
			data, err := base64.RawStdEncoding.DecodeString(text)
			return vm.NewArrayBuffer(data), err
		},
	})
}

func (l eventLoop) uncaught(thrown goja.Value) error {
	text, err := l.Format(thrown)
	if err != nil {
		return err
	}
	return fmt.Errorf("Uncaught %.2000s", text) //nolint:staticcheck // the word that JavaScript uses
}

package main

import (
	"strings"
	"testing"

	"github.com/halter/halter/sdk/sdktest"
)

type args = map[string]any

func TestConsoleAndLastValue(t *testing.T) {
	host := sdktest.NewHost(t)
	for code, want := range map[string]string{
		`console.log("a", 1, [1, "b"]); console.error({x: null}); 2 ** 10`: "a 1 [ 1, \"b\" ]\n{ x: null }\n1024",
		`console.log("%s has %d%%", "Ada", "5", true)`:                     "Ada has 5% true",
		`let x = 1`:              "undefined",
		`2n ** 100n`:             "1267650600228229401496703205376n",
		`JSON.parse(input).a`:    "[ 1, 2 ]",
		`const input = 5; input`: "5",
		`class P { #h = 1; x = 2 }; [new P, new Map([[1, new Set("a")]]), new Date(0), /a/g, -0, P]`:                                        `[ P { x: 2 }, Map(1) { 1 => Set(1) { "a" } }, 1970-01-01T00:00:00.000Z, /a/g, -0, [Function: P] ]`,
		`const o = {"a b": 1}; o.self = o; o`:                                                                                               `{ "a b": 1, self: [Circular] }`,
		`const n = await new Promise(r => setTimeout(r, 2, 20)); n + 1 // done`:                                                             "21",
		`if (true) return "early"; "late"`:                                                                                                  "early",
		`Promise.reject(1).catch(n => n + 1)`:                                                                                               "2",
		`setTimeout(console.log, 3, "c"); setTimeout(console.log, 0, "b"); queueMicrotask(() => console.log("a"))`:                          "a\nb\nc",
		`let n = 0; const id = setInterval(() => { console.log(++n); if (n == 2) clearInterval(id) }, 1)`:                                   "1\n2",
		`[btoa("\xe9a"), atob("6WE="), new TextEncoder().encode("é"), new TextDecoder().decode(new Uint8Array([0, 195, 169]).subarray(1))]`: `[ "6WE=", "éa", Uint8Array(2) [ 195, 169 ], "é" ]`,
		`/(?<=\$)(?<n>\d+)/.exec("a $42").groups.n`:                                                                                         "42",
		"1\n//# sourceMappingURL=missing.map":                                                                                               "1",
		`const deep = n => n ? 1 + deep(n - 1) : 0; deep(5000)`:                                                                             "5000",
	} {
		if got := host.Call("run", args{"code": code, "input": `{"a": [1, 2]}`}); got.IsError || strings.TrimSuffix(got.Text, "\n") != want {
			t.Errorf("%s\n got %s\nwant %s", code, got.Text, want)
		}
	}
}

func TestErrorsNameTheLineAndKeepTheOutput(t *testing.T) {
	host := sdktest.NewHost(t)
	for code, want := range map[string]string{
		"console.log('so far')\nfunction f() {\n  null.x\n}\nf()": "\n    at f, line 3\n    at line 5\nThe output before that:\nso far",
		"await 1\nthrow new RangeError('no')":                     "Uncaught RangeError: no\n    at line 2",
		"await 1\nlet = = 2":                                      "at line 2: let = = 2",
		"if (1) {":                                                "ends too early",
		"})(); (() => {":                                          "never opened",
		"let a; let a":                                            "already been declared",
		"throw {code: 5}":                                         "Uncaught { code: 5 }",
		"(async () => { missing })(); 1":                          "missing is not defined",
		"setTimeout(() => { throw 'late' })":                      "Uncaught late",
		"await new Promise(() => {})":                             "nothing will settle",
		"const f = () => f(); f()":                                "calls are nested",
		"setTimeout(function f() { f() })":                        "calls are nested",
		"({get a() { throw new Error('getter') }})":               "getter",
		"import fs from 'fs'":                                     "no modules",
		"require('fs')":                                           "no modules",
	} {
		if got := host.Call("run", args{"code": code}); !got.IsError || !strings.Contains(got.Text, want) {
			t.Errorf("%s\n got %s\nwant %s", code, got.Text, want)
		}
	}
}

func TestLongOutputComesInPages(t *testing.T) {
	got := sdktest.NewHost(t).Call("run", args{"code": "for (let i = 0; i < 1e5; i++) console.log(1000 + i)", "offset": 100, "limit": 100})
	if !strings.HasPrefix(got.Text, "1020\n") || !strings.HasSuffix(got.Text, "1039\n\n[Cut at byte 200. For more, call again with offset=200.]") {
		t.Errorf("got %s", got.Text)
	}
}

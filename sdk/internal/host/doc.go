// Package host is the guest's side of the Extism and hyper-mcp host functions. Each has a Go
// function of its own, so that the linker drops the imports that a plugin does not use.
//
// Outside Wasm the same functions reach a stand-in, which package sdktest sets.
package host

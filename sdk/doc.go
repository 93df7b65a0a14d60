// Package sdk turns Go functions into a WebAssembly plugin for halter. The same module runs on
// hyper-mcp.
//
// A plugin is a main package that adds its tools in init:
//
//	type input struct {
//		Name string `json:"name" description:"Whom to greet."`
//	}
//
//	func init() {
//		sdk.AddTool(sdk.Tool{Name: "greet", Description: "Greet someone."}, greet)
//	}
//
//	func greet(in input) (string, error) { return "Hello, " + in.Name, nil }
//
//	func main() {}
//
// Build it with "halter build", or with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared
//
// # Schemas
//
// Schemas come from struct fields and their tags:
//
//	json:"name"       the name, matched exactly; "-" leaves the field out
//	description:"..." what a model reads; title and format are passed on too
//	default:"10"      the value when none is given: a string as it is, anything else as JSON
//	enum:"asc,desc"   the allowed values, or those of a slice's items
//	min:"1" max:"99"  bounds of a number, or of the length of a string or slice
//
// A field is required unless it is a pointer, has a default, or has omitempty or omitzero in its
// json tag. Arguments that break the schema never reach the function.
//
// # Calls
//
// An instance serves one call at a time, and the host ends a call that passes its deadline, so
// there is no context to pass around. By default every call starts from the memory that init left.
// init runs with no settings, files or network, and must not depend on the time or on randomness.
//
// Granted files are read and written with package os. The package also compiles outside Wasm, where
// package sdktest plays the host.
package sdk

// Package wasm runs plugins: Extism modules and WASI commands, on wazero.
//
// An [Engine] makes a [Plugin] from a [Spec]. A plugin loads at its first call and unloads when
// idle. A guest reaches nothing but the [Host] of the call that it is serving, and starts each call
// from clean memory unless it is stateful. docs/engine.md describes the mechanisms.
package wasm

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/halter/halter/runtime/internal/pluginvars"
)

// Spec describes a plugin.
type Spec struct {
	// Name is the key of the plugin in halter.yaml, for hints. It is empty before the plugin is
	// installed, when only its manifest sets limits.
	Name string
	// Module returns the module. It is called at each load.
	Module func() ([]byte, error)
	// Digest, if it is not nil, returns the digest that Module will check the module against, or "" if it cannot tell.
	Digest func() string
	// Stateful gives each session an instance of its own, in place of clean memory for each call.
	Stateful bool
	// Config holds settings and the placeholders of secrets. It must not change.
	Config map[string]string
	// Revealed names the keys whose values come from [Call.Secrets] instead. A guest that reads one while it starts gets
	// no snapshot.
	Revealed []string
	// Mounts are the guest paths to preopen. Each resolves through the current call's Host.
	Mounts []string
	Limits Limits
	// idleAfter is how long unused instances and code stay loaded. The default is two minutes.
	idleAfter time.Duration
	// forgetAfter is how long a session's state outlives its last call. The default is an hour.
	forgetAfter time.Duration
}

// Limits bound a plugin. A zero field takes the default.
type Limits struct {
	// Timeout is how long a call may run, and also how long it may wait for a slot: 30 s.
	Timeout time.Duration
	// Memory bounds an instance's linear memory, Extism blocks, tables and stack together: 256 MiB.
	Memory int64
	// Output bounds a call's result: 16 MiB.
	Output int64
	// Log bounds what one call logs: 256 KiB. The rest is dropped.
	Log int64
	// Concurrency is how many calls run at once: 32. The others wait.
	Concurrency int
}

func (s Spec) withDefaults() Spec {
	const mostMemory = 4<<30 - 1<<16 // wazero reports the size of a memory in 32 bits
	if s.Digest == nil {
		s.Digest = func() string { return "" }
	}
	s.idleAfter = cmp.Or(s.idleAfter, 2*time.Minute)
	s.forgetAfter = cmp.Or(s.forgetAfter, time.Hour)
	s.Limits = Limits{
		Timeout:     cmp.Or(s.Limits.Timeout, 30*time.Second),
		Memory:      min(cmp.Or(s.Limits.Memory, 256<<20), mostMemory),
		Output:      cmp.Or(s.Limits.Output, 16<<20),
		Log:         cmp.Or(s.Limits.Log, 256<<10),
		Concurrency: cmp.Or(s.Limits.Concurrency, 32),
	}
	return s
}

// Host is all that a guest can reach during one call. Its methods run on the caller's goroutine, except that a
// JavaScript guest calls HTTP from several others.
type Host interface {
	// HTTP sends a request. An error ends the call with that error, but JavaScript gets it as a rejected
	// promise. The engine bounds and closes the response's body.
	HTTP(ctx context.Context, req *http.Request) (*http.Response, error)
	// Mount returns the files at one of Spec.Mounts, or nil to deny access. It is called each time the guest uses a path
	// in the mount. A stateful guest may keep a file open across the calls of its session.
	Mount(path string) sys.FS
	// Log takes what the guest logs or prints, with control characters escaped.
	Log(level slog.Level, text string)
	// Function answers a function of extism:host/user or halter:host/v1. An error ends the call with
	// that error. The exception is JavaScript's call of another tool, which comes from any goroutine, and whose error
	// becomes a rejected promise.
	Function(ctx context.Context, name string, input []byte) ([]byte, error)
}

// A Call identifies the caller, and holds what the guest may use during the call.
type Call struct {
	Session string
	// Host may be nil, for a call that reaches nothing.
	Host Host
	// Vars may be nil, for variables that end with the call.
	Vars *pluginvars.Vars
	// Secrets holds the caller's values for [Spec.Revealed]. If they change, the session's instance is replaced.
	Secrets map[string]string
	// Meta is the request's _meta in MCP, or nil.
	Meta json.RawMessage
	// Notice receives a message for a model or a user when the call starts afresh because the session's state was lost. If
	// Notice is nil, the message goes to Host.Log.
	Notice func(text string)
	// Unset, if not nil, receives each key that the guest reads and Spec.Config lacks. Long keys are shortened.
	Unset func(key string)
}

// Exit is how a WASI command ended.
type Exit struct {
	Code           int
	Stdout, Stderr []byte
}

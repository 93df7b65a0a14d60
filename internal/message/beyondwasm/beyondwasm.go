// Package beyondwasm has the words that say a server needs more than Wasm offers, and what to do about that.
package beyondwasm

import (
	"errors"
	"strings"

	"github.com/halter/halter/internal/message/hint"
)

// Advice is the next step for a server that is being built, and that needs processes, sockets or native code.
const Advice = lacks + "run the command again with --run-in sandbox"

const lacks = "Wasm lacks a feature that this server needs; "

// AdviceFor is the next step for such a server that is installed as a plugin. A package that came ready-built from a
// registry cannot be built for the sandbox here.
func AdviceFor(plugin string, fromRegistry bool) string {
	if fromRegistry {
		return lacks + "ask its publisher for a package that is built with --run-in sandbox"
	}
	return lacks + "move it to the sandbox with: halter update " + plugin + " --run-in sandbox"
}

// marker ends the error of each feature that js/ lacks.
const marker = "not available in Wasm"

// In reports whether a server's error or output says that it used a missing feature.
func In(text string) bool { return strings.Contains(text, marker) }

// Missing returns the error for something that a server cannot do without.
func Missing(what string) error { return hint.With(errors.New(what+" is "+marker), Advice) }

// Package version names this release of halter.
package version

// Number is the release, as packages' `requires` compare it.
const Number = "0.1.0"

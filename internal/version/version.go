// Package version names this release of halter.
package version

// Number is the release, as packages' `requires` compare it. A build may set it with -X.
var Number = "0.2.0"

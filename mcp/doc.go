// Package mcp serves a harness over the Model Context Protocol, from 2024-11-05 through 2026-07-28:
// one session to one client with [ServeStdio], or any number of users with [ServeHTTP].
//
// It adds no way into a tool. Each request takes the harness's gate, with its arguments as the
// bytes that the client sent.
package mcp

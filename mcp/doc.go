// Package mcp serves a harness over the Model Context Protocol, from 2024-11-05 through 2026-07-28.
package mcp

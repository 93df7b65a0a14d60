// Package mcpclient is the source for an MCP server that runs outside halter: in a sandbox, or at a URL.
//
// [New] makes the source from a [Connector], which is [Remote] or [OverPipes]. The source connects at a user's first
// call, and that user's sessions in one workspace then share the connection. It closes a connection that is idle,
// and replaces one that has died. It never repeats a request that the server may have begun to serve.
//
// mcp-go provides the transports and the handshake. Later messages pass through as JSON, so that nothing is lost
// which mcp-go's types do not know.
package mcpclient

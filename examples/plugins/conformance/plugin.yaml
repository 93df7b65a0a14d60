name: conformance
version: 1.0.0
description: What the official MCP conformance suite expects a server to offer. Serve it with an empty prefix.
capabilities:
  allow: [sampling, dynamic_tools]

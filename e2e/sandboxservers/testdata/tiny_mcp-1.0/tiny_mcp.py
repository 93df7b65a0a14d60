"""A small MCP server, whose tools are functions without arguments."""
import json
import sys


def serve(**tools):
    for line in sys.stdin:
        request = json.loads(line)
        reply, method = {"jsonrpc": "2.0", "id": request.get("id")}, request["method"]
        if method == "initialize":
            reply["result"] = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "tiny", "version": "1"}}
        elif method == "tools/list":
            reply["result"] = {"tools": [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in tools]}
        elif method == "tools/call":
            reply["result"] = {"content": [{"type": "text", "text": str(tools[request["params"]["name"]]())}]}
        else:
            reply["error"] = {"code": -32601, "message": "no such method"}
        if "id" in request:
            print(json.dumps(reply), flush=True)

import json
import sys

results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "snake", "version": "1"}},
    "tools/list": {"tools": [{"name": "hiss", "description": "Hisses.", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "hiss from Python"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)

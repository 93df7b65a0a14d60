"""Serves plugins over MCP on stdio, with Extism's own runtime on wasmtime. Each has one instance, which is never reset."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import extism


def call(plugin: extism.Plugin, export: str, request: dict[str, Any]) -> Any:
    return json.loads(plugin.call(export, json.dumps({"context": {"id": 1, "_meta": {}}, "request": request})))


def answer(plugins: dict[str, extism.Plugin], method: str, params: dict[str, Any]) -> Any:
    if method == "tools/list":
        return {"tools": [tool for plugin in plugins.values() for tool in call(plugin, "list_tools", {})["tools"]]}
    if method == "tools/call":
        name, _, tool = params["name"].partition("-")
        return call(plugins[name], "call_tool", {"name": tool, "arguments": params["arguments"]})
    return {}


def serve(modules: list[Path]) -> None:
    began = time.time_ns()
    plugins = {module.stem: extism.Plugin({"wasm": [{"path": str(module)}]}, wasi=True) for module in modules}
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = {"began": began} if request["method"] == "began" else answer(plugins, request["method"], request["params"])
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}, separators=(",", ":")), flush=True)


serve([Path(argument) for argument in sys.argv[1:]])

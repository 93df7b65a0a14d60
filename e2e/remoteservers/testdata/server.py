"""Usage: server.py PORT. A server on the Python SDK, which speaks both eras of MCP."""

import sys
from typing import Annotated

import anyio
from mcp import types
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve, Sample
from pydantic import BaseModel

server = MCPServer("python", log_level="ERROR")
waits = []


class Person(BaseModel):
    name: str = "Ada"


def ask_name() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


def ask_model() -> Sample:
    return Sample([types.SamplingMessage(role="user", content=types.TextContent(type="text", text="Where?"))], max_tokens=9)


def ask_roots() -> ListRoots:
    return ListRoots()


@server.tool()
def interview(
    person: Annotated[Person, Resolve(ask_name)],
    place: Annotated[types.CreateMessageResult, Resolve(ask_model)],
    roots: Annotated[types.ListRootsResult, Resolve(ask_roots)],
) -> str:
    return f"{person.name} in {place.content.text} at {roots.roots[0].uri}"


@server.tool()
async def work(ctx: Context, id: int) -> str:
    await ctx.report_progress(1, 2, "half")
    await ctx.notify_resource_updated("note://today")
    return f"{id} over {ctx.protocol_version}"


@server.tool()
async def wait(ctx: Context) -> str:
    try:
        await ctx.report_progress(1, 2, "waiting")
        await anyio.sleep_forever()
    finally:
        waits.append("cancelled")


@server.tool()
def cancellations() -> str:
    return f"{len(waits)} cancelled"


@server.resource("note://today")
def today() -> str:
    return "buy milk"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


server.run("streamable-http", port=int(sys.argv[1]))

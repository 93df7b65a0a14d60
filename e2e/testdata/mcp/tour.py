"""Usage: tour.py legacy|auto HALTER|URL"""

import asyncio
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client


async def elicit(_, params):
    content = {"name": "Ada"} if "name" in params.requested_schema["properties"] else {"color": "blue"}
    return types.ElicitResult(action="accept", content=content)


async def sample(*_):
    return types.CreateMessageResult(role="assistant", model="scripted", content=types.TextContent(type="text", text="Paris"))


async def main(mode, target):
    if target.startswith("http"):
        headers = {"Authorization": "Bearer " + os.environ["HALTER_TOKEN"]}
        server = streamable_http_client(target, http_client=httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False))
    else:
        server = StdioServerParameters(command=target, args=["serve"], env={"HALTER_HOME": os.environ["HALTER_HOME"]})
    progress = []

    async def report(done, *_):
        progress.append(int(done))

    async with Client(server, mode=mode, elicitation_callback=elicit, sampling_callback=sample) as client:
        call, prompt = client.call_tool, "test_prompt_with_arguments"
        print("version:", client.protocol_version)
        print("tools:", str(any(tool.name == "Bash" for tool in (await client.list_tools()).tools)).lower())
        print("text:", (await call("test_simple_text")).content[0].text)
        print("structured:", (await call("test_custom_header", {"region": "eu"})).structured_content["region"])
        print("image:", (await call("test_image_content")).content[0].mime_type)
        print("error:", str((await call("test_error_handling")).is_error).lower())
        await call("test_tool_with_progress", progress_callback=report)
        print("progress:", *progress)
        print("elicitation:", (await call("test_input_required_result_multi_round")).content[0].text)
        print("sampling:", (await call("test_sampling", {"prompt": "The capital of France?"})).content[0].text)
        print("prompt:", (await client.get_prompt(prompt, {"arg1": "a", "arg2": "b"})).messages[0].content.text)
        completed = await client.complete(types.PromptReference(type="ref/prompt", name=prompt), {"name": "arg1", "value": "par"})
        print("completion:", *completed.completion.values)
        print("resource:", (await client.read_resource("test://static-text")).contents[0].text)
        print("templates:", *(template.uri_template for template in (await client.list_resource_templates()).resource_templates))


asyncio.run(main(*sys.argv[1:]))

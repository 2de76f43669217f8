"""The official Python client, doing what ../suite/tool_caller.rs describes.

python_tools.py REVISION http URL
"""

import asyncio
import json
import sys

from mcp import Client


async def main(revision, _transport, url):
    async with Client(url, mode="legacy" if revision < "2026-07-28" else "auto") as client:
        print("speaks", client.protocol_version, flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            result = await client.call_tool(**json.loads(line))
            print(result.model_dump_json(by_alias=True, exclude_none=True), flush=True)


asyncio.run(main(*sys.argv[1:]))

"""The official Python client, doing what `Report` in ../suite/fixture.rs describes.

    python.py REVISION (http URL | sse URL | stdio COMMAND...)

It runs until its input ends.
"""

import asyncio
import sys
import warnings

from mcp import Client, MCPDeprecationWarning, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.types import ResourceUpdatedNotification

TRANSPORTS = {
    "http": lambda url: url,
    "sse": sse_client,
    "stdio": lambda command, *args: StdioServerParameters(command=command, args=args),
}


async def read(client, verb, uri):
    result = await client.read_resource(uri)
    print(verb, uri, result.contents[0].text, flush=True)


async def follow_session(client, uris, updates):
    for uri in uris:
        await client.subscribe_resource(uri)
    print("subscribed", flush=True)
    while True:
        await read(client, "changed", await updates.get())


async def follow_stream(client, uris):
    async with client.listen(resource_subscriptions=uris) as events:
        print("subscribed", flush=True)
        async for event in events:
            await read(client, "changed", event.uri)


async def main(revision, transport, *target):
    has_sessions = revision < "2026-07-28"
    updates = asyncio.Queue()

    async def on_message(message):
        if isinstance(message, ResourceUpdatedNotification):
            updates.put_nowait(message.params.uri)

    server = TRANSPORTS[transport](*target)
    mode = "legacy" if has_sessions else "auto"
    async with Client(server, mode=mode, message_handler=on_message) as client:
        print("speaks", client.protocol_version, flush=True)
        uris = [resource.uri for resource in (await client.list_resources()).resources]
        for uri in uris:
            await read(client, "read", uri)

        follow = (
            follow_session(client, uris, updates) if has_sessions else follow_stream(client, uris)
        )
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(follow)
            await asyncio.to_thread(sys.stdin.read)
            following.cancel()


# The session revisions have no way to subscribe but the deprecated one.
warnings.simplefilter("ignore", MCPDeprecationWarning)
asyncio.run(main(*sys.argv[1:]))

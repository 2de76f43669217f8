"""What the model APIs have in common, apart from their wire formats."""

import json
from dataclasses import dataclass, field
from typing import Any, Protocol

Json = dict[str, Any]


@dataclass
class Tool:
    """A tool as the model sees it. Hosts add the server's name to `name`, or as a `namespace`."""

    name: str
    description: str
    schema: Json | None
    namespace: str | None = None


@dataclass
class Call:
    """The model's request to run a tool."""

    id: str
    tool: Tool
    # This is text for a tool that takes no JSON.
    arguments: Json | str


@dataclass
class Prompt:
    """One request to the model."""

    body: Json
    tools: list[Tool] = field(default_factory=list)
    # The text of each tool result so far, oldest first.
    results: list[str] = field(default_factory=list)

    def offered(self, name: str) -> Tool | None:
        """Finds an offered tool by its name, with whatever prefix the host gave it."""
        for tool in self.tools:
            if tool.name.endswith(name):
                return tool
        return None


@dataclass
class Response:
    content_type: str
    body: str


class Api(Protocol):
    """A module that speaks one model API."""

    def parse(self, body: Json) -> Prompt: ...

    def respond(self, prompt: Prompt, reply: Call | str) -> Response: ...


def text_of(content: str | list[Json]) -> str:
    """Returns the text of a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


def json_response(value: Json) -> Response:
    return Response("application/json", json.dumps(value))


def event_stream(events: list[Json]) -> Response:
    """Returns server-sent events. One that has a `type` is named after it."""
    body = ""
    for event in events:
        if "type" in event:
            body += f"event: {event['type']}\n"
        body += f"data: {json.dumps(event)}\n\n"
    return Response("text/event-stream", body)

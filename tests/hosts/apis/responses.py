"""OpenAI's Responses API, streamed or not."""

import json
import uuid

from .common import Call, Json, Prompt, Response, Tool, event_stream, json_response, text_of


def parse(body: Json) -> Prompt:
    prompt = Prompt(body, parse_tools(body.get("tools", [])))
    for item in body["input"]:
        if item.get("type") == "additional_tools":
            prompt.tools += parse_tools(item["tools"])
        elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
            prompt.results.append(text_of(item["output"]))
    return prompt


def parse_tools(entries: list[Json], namespace: str | None = None) -> list[Tool]:
    tools = []
    for entry in entries:
        if entry["type"] == "namespace":
            tools += parse_tools(entry["tools"], entry["name"])
        elif entry["type"] in ("function", "custom"):
            description = entry.get("description") or ""
            tools.append(Tool(entry["name"], description, entry.get("parameters"), namespace))
    return tools


def respond(prompt: Prompt, reply: Call | str) -> Response:
    item: Json = {"id": f"item_{uuid.uuid4().hex}", "status": "completed"}
    if isinstance(reply, Call):
        item |= {"call_id": reply.id, "name": reply.tool.name, "namespace": reply.tool.namespace}
        if isinstance(reply.arguments, str):
            item |= {"type": "custom_tool_call", "input": reply.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(reply.arguments)}
    else:
        text = {"type": "output_text", "text": reply, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [text]}
    response = {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": 1,
        "model": prompt.body["model"],
        "status": "completed",
        "output": [item],
    }
    if not prompt.body.get("stream"):
        return json_response(response)
    return event_stream(
        [
            {"type": "response.created", "response": response | {"output": []}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]
    )

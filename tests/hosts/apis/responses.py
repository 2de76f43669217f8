"""OpenAI's Responses API, streamed or not."""

import json
import uuid

from .common import Call, Json, Prompt, Response, Tool, event_stream, json_response, text_of


def parse(body: Json) -> Prompt:
    prompt = Prompt(body)
    for tool in body.get("tools", []):
        if tool["type"] == "function":
            prompt.tools.append(parse_tool(tool, None))
        elif tool["type"] == "namespace":
            prompt.tools.extend(parse_tool(member, tool["name"]) for member in tool["tools"])
    for item in body["input"]:
        if item.get("type") == "function_call_output":
            prompt.results.append(text_of(item["output"]))
    return prompt


def parse_tool(tool: Json, namespace: str | None) -> Tool:
    return Tool(tool["name"], tool.get("description") or "", tool["parameters"], namespace)


def respond(prompt: Prompt, reply: Call | str) -> Response:
    item: Json = {"id": f"item_{uuid.uuid4().hex}", "status": "completed"}
    if isinstance(reply, Call):
        item |= {
            "type": "function_call",
            "call_id": reply.id,
            "name": reply.tool.name,
            "namespace": reply.tool.namespace,
            "arguments": json.dumps(reply.arguments),
        }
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

"""Anthropic's Messages API, streamed."""

import json
import uuid

from .common import Call, Json, Prompt, Response, Tool, event_stream, text_of


def parse(body: Json) -> Prompt:
    prompt = Prompt(body)
    for tool in body.get("tools", []):
        schema = tool.get("input_schema", {})
        prompt.tools.append(Tool(tool["name"], tool.get("description", ""), schema))
    for message in body["messages"]:
        if isinstance(message["content"], str):
            continue
        for part in message["content"]:
            if part["type"] == "tool_result":
                prompt.results.append(text_of(part["content"]))
    return prompt


def respond(prompt: Prompt, reply: Call | str) -> Response:
    block: Json
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": reply.id, "name": reply.tool.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        stop_reason = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": reply}
        stop_reason = "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": prompt.body["model"],
        "content": [],
        "usage": usage,
    }
    return event_stream(
        [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
            {"type": "message_stop"},
        ]
    )

"""OpenAI's Chat Completions API, streamed or not."""

import json
import uuid

from .common import Call, Json, Prompt, Response, Tool, event_stream, json_response, text_of


def parse(body: Json) -> Prompt:
    prompt = Prompt(body)
    for tool in body.get("tools", []):
        if function := tool.get("function"):
            schema = function.get("parameters", {})
            prompt.tools.append(Tool(function["name"], function.get("description", ""), schema))
    for message in body["messages"]:
        if message["role"] == "tool":
            prompt.results.append(text_of(message["content"]))
    return prompt


def respond(prompt: Prompt, reply: Call | str) -> Response:
    message: Json = {"role": "assistant"}
    if isinstance(reply, Call):
        function = {"name": reply.tool.name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": reply.id, "type": "function", "function": function}
        message["tool_calls"] = [call]
        choice = {"index": 0, "finish_reason": "tool_calls"}
    else:
        message["content"] = reply
        choice = {"index": 0, "finish_reason": "stop"}
    completion = {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "created": 1,
        "model": prompt.body["model"],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }
    if not prompt.body.get("stream"):
        whole = {"object": "chat.completion", "choices": [choice | {"message": message}]}
        return json_response(completion | whole)
    chunk = {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    response = event_stream([completion | chunk])
    response.body += "data: [DONE]\n\n"
    return response

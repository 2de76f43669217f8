"""Google's generateContent API, streamed."""

from .common import Call, Json, Prompt, Response, Tool, event_stream


def parse(body: Json) -> Prompt:
    prompt = Prompt(body)
    for group in body.get("tools", []):
        for tool in group.get("functionDeclarations", []):
            schema = tool.get("parametersJsonSchema", {})
            prompt.tools.append(Tool(tool["name"], tool.get("description", ""), schema))
    for message in body["contents"]:
        for part in message["parts"]:
            if result := part.get("functionResponse"):
                # The response has one entry, which is named `output` or `error`.
                prompt.results.append("\n".join(map(str, result["response"].values())))
    return prompt


def respond(prompt: Prompt, reply: Call | str) -> Response:
    part: Json
    if isinstance(reply, Call):
        part = {"functionCall": {"id": reply.id, "name": reply.tool.name, "args": reply.arguments}}
    else:
        part = {"text": reply}
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    return event_stream([{"candidates": [candidate], "usageMetadata": usage}])

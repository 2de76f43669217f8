"""A model API on loopback, whose replies come from a script."""

import json
import threading
import uuid
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import SimpleQueue
from urllib.parse import urlsplit

from apis import api_at
from apis.common import Call, Json, Prompt, Response, Tool
from checks import Failure, wait_until

PORT = 9000
URL = f"http://127.0.0.1:{PORT}"


class Model:
    """Lets a script play the model: each method replies to the host's latest request."""

    first_prompt: Prompt
    # This is the host's latest request.
    prompt: Prompt

    def __init__(self, transcript: Path) -> None:
        self._transcript = transcript
        self._prompts: SimpleQueue[Prompt] = SimpleQueue()
        self._replies: SimpleQueue[Call | str] = SimpleQueue()
        server = ThreadingHTTPServer(("127.0.0.1", PORT), handler_for(self._answer))
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def begin(self, is_host_running: Callable[[], bool]) -> None:
        """Waits for the host's first request."""
        self._is_host_running = is_host_running
        self._next_prompt()
        self.first_prompt = self.prompt

    def tool(self, name: str) -> Tool:
        """Returns a tool that the model must be able to call."""
        tool = self.prompt.offered(name)
        if tool is None:
            raise Failure(f"{name} is not among {[each.name for each in self.prompt.tools]}")
        return tool

    def call(self, name: str, arguments: Json) -> str:
        self.start_call(name, arguments)
        return self.result()

    def start_call(self, name: str, arguments: Json) -> None:
        self.send_call(self.tool(name), arguments)

    def send_call(self, tool: Tool, arguments: Json | str) -> None:
        self._replies.put(Call(f"call_{uuid.uuid4().hex}", tool, arguments))

    def result(self) -> str:
        """Waits for the result of the call that was started, and returns its text."""
        earlier = len(self.prompt.results)
        self._next_prompt()
        if len(self.prompt.results) != earlier + 1:
            raise Failure("the host's next request does not add one tool result")
        return self.prompt.results[-1]

    def say(self, text: str) -> None:
        self._replies.put(text)

    def _next_prompt(self) -> None:
        wait_until(
            "the host asks the model",
            lambda: not self._prompts.empty() or not self._is_host_running(),
        )
        if self._prompts.empty():
            raise Failure("the host exited before the conversation was over")
        self.prompt = self._prompts.get()

    def _answer(self, path: str, body: Json) -> Response | None:
        with self._transcript.open("a") as transcript:
            transcript.write(json.dumps({"path": path, "body": body}) + "\n")
        api = api_at(path)
        if api is None:
            return None
        prompt = api.parse(body)
        if not prompt.tools:
            # Hosts also ask for things of their own, such as a title for the session.
            return api.respond(prompt, "Untitled")
        self._prompts.put(prompt)
        return api.respond(prompt, self._replies.get())


def handler_for(answer: Callable[[str, Json], Response | None]) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            response = answer(urlsplit(self.path).path, body)
            if response is None:
                self.send_error(404)
                return
            encoded = response.body.encode()
            self.send_response(200)
            self.send_header("Content-Type", response.content_type)
            self.send_header("Content-Length", str(len(encoded)))
            self.end_headers()
            self.wfile.write(encoded)

        def log_message(self, format: str, *args: object) -> None:
            """Logs nothing, since the transcript has every request."""

    return Handler

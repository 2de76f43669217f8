"""Models for the hosts that do not offer a server's tools until the model looks for them."""

import json
import re

from apis.common import Json, Tool
from checks import Failure
from model import Model


class SearchingModel(Model):
    """Claude Code gives only the tools' names, and its `ToolSearch` loads one."""

    def tool(self, name: str) -> Tool:
        if self.prompt.offered(name) is None:
            deferred = re.search(rf"\\n(\w*{name})\\n", json.dumps(self.prompt.body))
            if deferred is None:
                raise Failure(f"{name} is not among the deferred tools")
            self.call("ToolSearch", {"query": f"select:{deferred[1]}"})
        return super().tool(name)


class CodingModel(Model):
    """Codex's own models reach tools through JavaScript, which its `exec` runs."""

    def tool(self, name: str) -> Tool:
        self._start_script(name, "text(tool.description);")
        # The arguments are described in TypeScript, within the description.
        return Tool(name, self.result(), schema=None)

    def start_call(self, name: str, arguments: Json) -> None:
        self._start_script(
            name,
            f"const result = await tools[tool.name]({json.dumps(arguments)});"
            "for (const part of result.content ?? [result]) text(part.text ?? part);",
        )

    def result(self) -> str:
        output = super().result()
        # A script that takes over 30 s goes on in the background, and the model waits for it.
        while running := re.match(r"Script running with cell ID (\S+)", output):
            self.send_call(super().tool("wait"), {"cell_id": running[1]})
            output = super().result()
        return output

    def _start_script(self, name: str, code: str) -> None:
        find = f"const tool = ALL_TOOLS.find((each) => each.name.endsWith({json.dumps(name)}));"
        self.send_call(super().tool("exec"), find + code)

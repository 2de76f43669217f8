"""Records what a host offers its model, beside what the server gave the host."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import cluster
from folder import AFTER, LONG_PAGE_URI
from hosts import Host
from model import Model
from tap import Tap


@dataclass
class Survey:
    # Each column of the manual's table, by its heading.
    columns: dict[str, str]
    # Where the tools that the model sees differ from the server's.
    differences: list[str]


def survey(host: Host, model: Model, tap: Tap) -> Survey:
    native = "\n".join(model.call(*call) for call in host.resource_tools.items())
    template = cluster.request("resources/templates/list")["resourceTemplates"][0]["uriTemplate"]
    # Some hosts give the page as JSON, which escapes the rest of this sentence.
    page_start = AFTER.split('"')[0]
    columns = {
        "Revision": tap.revision(),
        "Tools": "on demand" if model.first_prompt.offered("read_resource") is None else "up front",
        "Instructions": instructions_shown(model),
        "Longest result": "whole" if receives_the_longest_result(model) else "cut",
        "Resources": yes_or_no(LONG_PAGE_URI in native and page_start in native),
        "Templates": yes_or_no(template in native),
        "Subscribes": yes_or_no(tap.has_subscribed()),
    }
    return Survey(columns, list(changes_to_tools(model)))


def yes_or_no(fact: bool) -> str:
    return "yes" if fact else "no"


def instructions_shown(model: Model) -> str:
    """Says how much of the server's instructions the model has before it calls anything."""
    prompt = json.dumps(model.first_prompt.body)
    lines = cluster.request("server/discover")["instructions"].splitlines()
    shown = [json.dumps(line)[1:-1] in prompt for line in lines]
    if all(shown):
        return "yes"
    return "first line" if shown[0] else "no"


def receives_the_longest_result(model: Model) -> bool:
    arguments = {"uri": LONG_PAGE_URI}
    sent = cluster.request("tools/call", {"name": "read_resource", "arguments": arguments})
    window: str = sent["content"][0]["text"].rpartition("since: ")[0]
    return window in model.call("read_resource", arguments)


def changes_to_tools(model: Model) -> Iterator[str]:
    for tool in cluster.request("tools/list")["tools"]:
        name = tool["name"]
        offered = model.tool(name)
        if tool["description"] not in offered.description:
            yield f"{name}: the description became {offered.description!r}"
        if offered.schema is not None:
            yield from compare(name, tool["inputSchema"], offered.schema)


def compare(path: str, sent: object, offered: object) -> Iterator[str]:
    """Describes each place where two JSON values differ."""
    if isinstance(sent, dict) and isinstance(offered, dict):
        for key in sorted(sent.keys() | offered.keys()):
            yield from compare(f"{path}.{key}", sent.get(key), offered.get(key))
    elif sent != offered:
        yield f"{path}: {json.dumps(sent)} became {json.dumps(offered)}"

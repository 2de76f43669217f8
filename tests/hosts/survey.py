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
    tools = cluster.request("tools/list")["tools"]
    differences = []
    for tool in tools:
        name = tool["name"]
        offered = model.tool(name)
        if tool["description"] not in offered.description:
            differences.append(f"{name}: the description is {offered.description!r}")
        differences.extend(compare(name, tool["inputSchema"], offered.schema))

    instructions = cluster.request("server/discover")["instructions"]
    first_line = json.dumps(instructions.splitlines()[0]).strip('"')
    native = "\n".join(model.call(*call) for call in host.resource_tools.items())
    templates = cluster.request("resources/templates/list")["resourceTemplates"]
    facts = {
        "Instructions": first_line in json.dumps(model.prompt.body),
        "Longest result": receives_the_longest_result(model),
        # Some hosts give the page as JSON, which escapes the rest of this sentence.
        "Resources": LONG_PAGE_URI in native and AFTER.split('"')[0] in native,
        "Templates": templates[0]["uriTemplate"] in native,
        "Subscribes": tap.has_subscribed(),
    }
    columns = {"Revision": tap.revision(), "Tools": f"all {len(tools)}"}
    columns |= {heading: "yes" if fact else "no" for heading, fact in facts.items()}
    return Survey(columns, differences)


def receives_the_longest_result(model: Model) -> bool:
    arguments = {"uri": LONG_PAGE_URI}
    sent = cluster.request("tools/call", {"name": "read_resource", "arguments": arguments})
    window: str = sent["content"][0]["text"].rpartition("since: ")[0]
    return window in model.call("read_resource", arguments)


def compare(path: str, sent: object, offered: object) -> Iterator[str]:
    """Describes each place where two JSON values differ."""
    if isinstance(sent, dict) and isinstance(offered, dict):
        for key in sorted(sent.keys() | offered.keys()):
            yield from compare(f"{path}.{key}", sent.get(key), offered.get(key))
    elif sent != offered:
        yield f"{path}: {json.dumps(sent)} became {json.dumps(offered)}"

"""What the model does in every host, and what must reach it."""

import re

import cluster
from apis.common import Json
from checks import Failure, expect_in, wait_until
from folder import AFTER, BEFORE, PAGE_URI, Folder
from model import Model


def follow_a_page(model: Model, folder: Folder, has_metrics: bool) -> None:
    """Finds a page, reads it, waits while nothing changes, and then waits while it is edited."""
    hits = model.call("search_resources", {"query": "how do I roll back a deploy?"})
    expect_in(PAGE_URI, hits, "the search's result")

    arguments: Json = {"uri": PAGE_URI}
    # Gemini CLI adds this argument to every tool, and passes it on to the server.
    if "wait_for_previous" in str(model.tool("read_resource").schema):
        arguments["wait_for_previous"] = True
    page = model.call("read_resource", arguments)
    expect_in(BEFORE, page, "the page")

    # Some hosts keep a subscription of their own, to changes in the list of tools.
    held_by_host = cluster.subscriptions() if has_metrics else 0

    # This lasts the default 45 s, and the host must not give up on it.
    nothing = model.call("wait_for_changes", wait_after(page))
    expect_in("Nothing changed in 45 s", nothing, "the result of a wait that ran out")

    model.start_call("wait_for_changes", wait_after(nothing))
    # Without metrics, nothing shows that the wait has begun. Its token covers an earlier edit.
    if has_metrics:
        wait_until("a node holds the wait", lambda: cluster.subscriptions() > held_by_host)
    folder.save_page(AFTER)
    change = model.result()
    expect_in(PAGE_URI, change, "the wait's result")
    expect_in(AFTER, change, "the wait's result")


def wait_after(result: str) -> Json:
    """Returns the arguments of a wait that goes on from the token in `result`."""
    token = re.search(r"^since: (\S+)$", result, re.MULTILINE)
    if token is None:
        raise Failure(f"a result has no line with a token: {result!r}")
    return {"uris": [PAGE_URI], "since": token[1]}

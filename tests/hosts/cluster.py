"""Two nodes on one Redis, behind the shipped HAProxy configuration.

The ports are fixed, since each trial has a network of its own.
"""

import json
import re
import subprocess
import urllib.request
from functools import partial
from pathlib import Path

from apis.common import Json
from checks import wait_until
from paths import MCPCAST, REPOSITORY

BALANCER_PORT = 8090
ENDPOINT = f"http://127.0.0.1:{BALANCER_PORT}/mcp"
BALANCER_PROBE = "http://127.0.0.1:8404/ready"
NODES = ["127.0.0.1:8081", "127.0.0.1:8082"]
METRICS = ["127.0.0.1:9081", "127.0.0.1:9082"]

# This ignores any proxy that the environment names.
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def start(folder: Path, logs: Path) -> None:
    """Starts the servers and waits until they are ready. They end with the trial's namespace."""

    def spawn(name: str, *command: str | Path) -> None:
        with (logs / f"{name}.log").open("w") as log:
            subprocess.Popen(command, cwd=logs, stdout=log, stderr=log)

    spawn("redis", "redis-server", "--bind", "127.0.0.1", "--save", "")
    wait_until("Redis is ready", lambda: "Ready to accept" in (logs / "redis.log").read_text())

    serve = [str(MCPCAST), "serve", str(folder), "--redis", "redis://127.0.0.1"]
    for number, (node, metrics) in enumerate(zip(NODES, METRICS, strict=True)):
        spawn(f"node{number}", *serve, "--listen", node, "--metrics-listen", metrics)
    for node in NODES:
        wait_until(f"{node} is ready", partial(answers, f"http://{node}/readyz"))

    (logs / "haproxy.cfg").write_text(balancer_config())
    # The machine may not allow as many open files as the shipped `maxconn` needs.
    spawn("haproxy", "haproxy", "-db", "-n", "100", "-f", "haproxy.cfg")
    wait_until("the balancer is ready", partial(answers, BALANCER_PROBE))


def balancer_config() -> str:
    """Returns the shipped file, with only its addresses changed."""
    shipped = (REPOSITORY / "deploy/haproxy.cfg").read_text()
    servers = "\n".join(f"    server node{number} {node}" for number, node in enumerate(NODES))
    config = shipped.replace("bind :8080", f"bind 127.0.0.1:{BALANCER_PORT}")
    config = re.sub(r"^ *server-template .*$", servers, config, flags=re.MULTILINE)
    return re.sub(r"^resolvers .*\n( .*\n)*", "", config, flags=re.MULTILINE)


def answers(url: str) -> bool:
    try:
        HTTP.open(url, timeout=10).close()
    except OSError:
        return False
    return True


def request(method: str, params: Json | None = None) -> Json:
    """Asks the server directly, to learn what a host should pass on to its model."""
    params = params or {}
    revision = "2026-07-28"
    meta = {
        "io.modelcontextprotocol/protocolVersion": revision,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json",
        "MCP-Protocol-Version": revision,
        "Mcp-Method": method,
    }
    if "name" in params:
        headers["Mcp-Name"] = params["name"]
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}
    post = urllib.request.Request(ENDPOINT, json.dumps(message).encode(), headers)
    with HTTP.open(post, timeout=60) as response:
        result: Json = json.load(response)["result"]
    return result


def subscriptions() -> int:
    """Counts what the nodes hold open for clients: each subscription, and each URI in a wait."""
    total = 0
    for address in METRICS:
        with HTTP.open(f"http://{address}/metrics", timeout=60) as response:
            metrics = response.read().decode()
        total += sum(
            map(int, re.findall(r"^mcpcast_subscriptions\b.* (\d+)$", metrics, re.MULTILINE))
        )
    return total

"""Runs one host over one transport, and writes its survey as JSON if that is HTTP.

    trial.py HOST (http | stdio) LOG_DIRECTORY

main.py starts this as the first process of new network and process namespaces. So a host reaches
nothing but this trial's servers, and every process ends when this one does.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import cluster
import manual
from checks import DEADLINE_SECONDS, Failure
from conversation import follow_a_page
from folder import Folder
from hosts import HOSTS, Host
from paths import INSTALLED, MCPCAST
from survey import survey
from tap import Tap


def run(host: Host, transport: str, home: Path, logs: Path) -> None:
    folder = Folder(home / "project/docs")
    is_http = transport == "http"
    if is_http:
        cluster.start(folder.path, logs)
        tap = Tap()
    model = host.model(logs / "model.jsonl")
    process = start_host(host, transport, home, logs)
    model.begin(is_host_running=lambda: process.poll() is None)

    follow_a_page(model, folder, has_metrics=is_http)
    if is_http:
        print(json.dumps(asdict(survey(host, model, tap))))
    model.say("The guide has changed.")
    if process.wait(DEADLINE_SECONDS) != 0:
        raise Failure(f"the host exited with {process.returncode}")


def start_host(host: Host, transport: str, home: Path, logs: Path) -> subprocess.Popen[bytes]:
    """Sets the host up as the manual says, and starts it."""
    for name, text in host.files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    path = f"{INSTALLED / 'bin'}:{MCPCAST.parent}:{os.environ['PATH']}"
    environment = {"HOME": str(home), "TMPDIR": str(home), "PATH": path} | host.environment

    def spawn(*command: str) -> subprocess.Popen[bytes]:
        with (logs / "host.log").open("a") as log:
            return subprocess.Popen(
                command,
                cwd=home / "project",
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    setup = manual.setups(host.name)[transport]
    if host.is_framework:
        return spawn(*host.command, setup)
    if spawn("sh", "-ec", setup).wait(DEADLINE_SECONDS) != 0:
        raise Failure(f"the set-up failed: {setup}")
    return spawn(*host.command)


def main(key: str, transport: str, logs: str) -> None:
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("A trial needs namespaces of its own. Start it with tests/hosts/run.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # This is outside the repository, which a host would otherwise take for its project.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        try:
            run(HOSTS[key], transport, Path(home), Path(logs))
        except Failure as failure:
            sys.exit(str(failure))


if __name__ == "__main__":
    main(*sys.argv[1:])

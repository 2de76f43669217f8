"""A TCP relay in front of the balancer. It changes nothing, and records what the host sends."""

import re
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from cluster import BALANCER_PORT

# This is the port in the manual's set-ups.
PORT = 8080


class Tap:
    def __init__(self) -> None:
        # What was sent on each connection.
        sent: list[bytearray] = []
        self._sent = sent

        class Relay(BaseRequestHandler):
            def handle(self) -> None:
                record = bytearray()
                sent.append(record)
                with socket.create_connection(("127.0.0.1", BALANCER_PORT)) as balancer:
                    answers = (balancer, self.request, bytearray())
                    answering = threading.Thread(target=copy, args=answers, daemon=True)
                    answering.start()
                    copy(self.request, balancer, record)
                    answering.join()

        server = ThreadingTCPServer(("127.0.0.1", PORT), Relay)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def revision(self) -> str:
        """Returns the revision in the host's `initialize`, or else in its requests' `_meta`."""
        named = self._find(r'"protocolVersion": *"(.*?)"')
        named += self._find(r'/protocolVersion": *"(.*?)"')
        return named[0]

    def has_subscribed(self) -> bool:
        """Whether the host has subscribed to a resource, as opposed to changes in a list."""
        return bool(self._find(r'"resources/subscribe"|"resourceSubscriptions": *\[ *"'))

    def _find(self, pattern: str) -> list[str]:
        text = b"".join(bytes(record) for record in self._sent).decode(errors="replace")
        return re.findall(pattern, text)


def copy(source: socket.socket, destination: socket.socket, record: bytearray) -> None:
    # Either side may hang up at any time.
    with suppress(OSError):
        while data := source.recv(65536):
            record += data
            destination.sendall(data)
    with suppress(OSError):
        destination.shutdown(socket.SHUT_WR)

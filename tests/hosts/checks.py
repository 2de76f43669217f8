"""How a trial checks a fact, and waits for one."""

import time
from collections.abc import Callable

# This is far longer than any step takes, the server's 45 s wait included.
DEADLINE_SECONDS = 180


class Failure(Exception):
    """Something that a trial expects did not happen."""


def expect_in(wanted: str, text: str, what: str) -> None:
    if wanted not in text:
        raise Failure(f"{what} lacks {wanted!r}: {text!r}")


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting until {what}")
        time.sleep(0.05)

"""Reads each host's set-up from the manual, so that what it tells people is what is tested."""

import re

from paths import REPOSITORY

PAGE = REPOSITORY / "docs/agents.md"
CODE_BLOCK = re.compile(r"^```\w+\n(.*?)^```", re.MULTILINE | re.DOTALL)


def setups(heading: str) -> dict[str, str]:
    """Returns the code under a heading by transport: first HTTP, then stdio if there is more."""
    section = PAGE.read_text().split(f"\n### {heading}\n")[1].split("\n##")[0]
    return dict(zip(["http", "stdio"], CODE_BLOCK.findall(section), strict=False))
